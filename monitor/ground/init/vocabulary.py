"""What the names of columns usually mean, in piston and turbine aircraft."""

import re
from typing import Literal, NamedTuple


class Meaning(NamedTuple):
    what: str
    role: Literal["monitored", "condition"]
    patterns: tuple[str, ...]  # best first
    single: bool = False  # a log has several columns for it, and one is enough


ALTITUDES = ("alt ?msl", "alt ?p|palt|press.* alt.*", "^alt(itude)?( ft| m)?$", "alt ?(ind|b)")
MEANINGS = (
    Meaning("exhaust gas temperature", "monitored", ("egt", r"exhaust.*temp\w*")),
    Meaning("cylinder head temperature", "monitored", ("cht", r"cyl\w* head.*")),
    Meaning("turbine temperature", "monitored", ("tit|itt|tot|tgt|mgt", r"turbine.*temp\w*")),
    Meaning("oil temperature", "monitored", (r"oil ?t(e?mp\w*)?|oit",)),
    Meaning("oil pressure", "monitored", (r"oil ?p(r\w*|si)?|oip",)),
    Meaning("fuel pressure", "monitored", (r"f(uel)? ?pres\w*|fuel p(si)?",)),
    Meaning("coolant temperature", "monitored", ("coolant", r"water t(emp\w*)?")),
    Meaning("vibration", "monitored", (r"vib\w*",)),
    Meaning("core speed", "monitored", ("n 2|n 3|ng|nh", "core speed")),
    Meaning("compressor delivery", "monitored", ("(t|ps?) (3|30|25|24)|cdt|cdp",)),
    Meaning("throttle", "condition", (r"tla|pla|tra|throttle|power lever",)),
    Meaning("fan speed", "condition", ("n 1", "fan speed")),
    Meaning("pressure ratio", "condition", ("epr",)),
    Meaning("shaft speed", "condition", ("rpm|np", "(engine|prop) speed")),
    Meaning("manifold pressure", "condition", ("map", "manifold")),
    Meaning("torque", "condition", ("torq|trq|^(e \\d |eng\\w* (\\d )?)?torque",)),
    Meaning("fuel flow", "condition", ("f ?flow|ff|wf|fuel ?flow|gph",)),
    Meaning(
        "airspeed", "condition", ("k?ias", "indicated air ?speed", "^(k?cas|air ?speed)$"), True
    ),
    Meaning("Mach number", "condition", ("^mach|^mn$",), True),
    Meaning("air temperature", "condition", ("oat", "tat", "sat", "outside|ambient t.*"), True),
    Meaning("altitude", "condition", ALTITUDES, True),
    Meaning("a setting", "condition", (r"settings?|bleed\w*|anti ice|cowl|mixture|phase",)),
)

AIRFRAME = (
    r"lat|long?|latitude|longitude|gps\w*|hdg|heading|trk|track|pitch|roll|yaw|wi?nd|nav|com|baro"
    r"|crs|course|wpt|[hv]?cdi|mag|gnd|tas|vspd|spd|ac|aoa|flaps?|trim|f?qty|afcs|autopilot|alt"
    r"|rudder|aileron|elevator|squawk|transponder|gear"
)
ASSET = (
    "^(asset|esn|(asset|engine|eng|unit|machine) (id|serial|number|nr|no|name)|engine|unit|machine"
    "|serial( number)?|tail( number| no)?|registration|aircraft( id)?)$"
)
CODES = "^((fault|error|event|maintenance) )?codes?$|^cas (alerts?|messages?)$|^error id$|^alerts$"
LABEL = "^(label|fault|failure|anomaly|change ?point|class|target|rul)$"
COUNTER = "^(cycles?|flight( id| no| number)?|index|row|id|seq|sample|frame|unnamed.*)$|hobbs|hours"
TIME = r"time\w*|date\w*|clock|secs?|seconds|utc|gmt"


def words(name: str) -> str:
    """The words and numbers of a name, in lower case: E1_OilT is e 1 oil t."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    return " ".join(parts).lower()


def says(name: str, pattern: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", words(name)) is not None


def meaning(name: str) -> tuple[Meaning, int] | None:
    """What the name stands for, and the rank of its spelling among those for that."""
    if says(name, "sel|selected|cmd|command|target|limit|warn|warning|ap|fd|yd"):
        return None
    ranked = ((m, rank) for m in MEANINGS for rank, p in enumerate(m.patterns) if says(name, p))
    return next(ranked, None)
