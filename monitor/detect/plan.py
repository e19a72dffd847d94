"""A configuration and a model, laid out as the arrays that the scoring kernel reads."""

import numpy as np

from kernels.detectors.statistic import BANK_FIELDS, SOURCES
from kernels.lanes import padded, whole_blocks
from kernels.records import records
from kernels.scoring import state as at
from kernels.scoring.dense import padded_network
from kernels.scoring.inputs import PEER_LAGS, activity_size, context_size
from kernels.scoring.slopes import QUEUE_ROWS, SUM
from kernels.tuning import (
    COUNT_NOISE,
    FLAT_COUNTS,
    LAGS,
    LEARNING_FRAMES,
    LEAST_FRAMES,
    PAST_DELAY,
    RUN_FACTOR,
    SLOPE_PRIOR,
    TICK,
)
from monitor.config import Config
from monitor.config.knowledge import POWER
from monitor.detect.columns import Column, blamable_columns, counterparts, twins
from monitor.detect.statistics import Statistics
from monitor.errors import UserError
from monitor.model import Part, array

NOTHING = np.zeros((0, 0), np.float32)
NO_INDICES = np.zeros((0, 0), np.int64)


def _require(holds: object, name: str) -> None:
    if not holds:
        raise UserError(f"the model file is damaged: {name!r} does not fit its channels")


def _members(config: Config, columns: list[Column]) -> np.ndarray:
    groups = [list(map(config.names.index, c.channels)) for c in columns[len(config.monitored) :]]
    members = np.full((len(groups), max(map(len, groups), default=0)), -1)
    for row, group in zip(members, groups, strict=True):
        row[: len(group)] = group
    return members


class Layout:
    """The plan, the calibration and a new asset's state. Without a model, each asset has its own
    copy of the calibration."""

    def __init__(self, config: Config, part: Part | None) -> None:
        self.columns = columns = blamable_columns(config, part)
        self.statistics = Statistics(config, part, len(columns))
        self._config, self._part = config, part
        monitored = len(config.monitored)
        self._numbers = numbers = monitored + len(config.conditions)
        effects = np.zeros((0, 2, len(columns)), np.float32)
        if part is not None:
            effects = array(part, "directions", np.float32, None, 2, len(columns))
        self.width = len(columns) + len(effects)
        budget = config.alerts.false_alert_every
        settings = records(at.SETTINGS, scale=config.time_scale, learning=part is None)
        settings["monitored"], settings["numbers"] = monitored, numbers
        settings["blamable"], settings["engines"] = len(columns), len(config.engines)
        settings["budget_seconds" if budget.unit == "seconds" else "budget_frames"] = budget.amount
        settings["width"], settings["per_flight"] = self.width, budget.unit == "flights"
        engines = {column.engine for column in columns if column.engine or len(config.engines) == 1}
        settings["watched"] = sum(1 << engine for engine in engines)
        scaling = np.zeros((at.SCALING_FIELDS, numbers))
        scaling[at.SCALE], scaling[at.OWNER] = 1, [*map(config.engine_of, config.names[:numbers])]
        quantities = [config.channels[name].quantity for name in config.names[:numbers]]
        scaling[at.SETS_POWER] = np.isin(quantities, POWER)
        scaling[at.COUNTERPART] = range(numbers)
        for alike in counterparts(config):
            scaling[at.COUNTERPART, alike] = np.roll(alike, -1)
        members, links = _members(config, columns), np.full((2, self.width), -1, np.int32)
        for g, group in enumerate(members):
            links[at.GROUP, group[group >= 0]] = monitored + g
        _require(effects[:, 1].any(axis=1).all(), "directions")
        leaders = [*range(len(columns)), *(effects[:, 1] != 0).argmax(axis=1)]
        links[at.ENGINE] = [columns[c].engine for c in leaders]
        pairs = [(c, twin) for c, twin in enumerate(twins(config, columns)) if twin >= 0]
        signed = np.stack([effects[:, 0], np.sign(effects[:, 1])], axis=1)
        self.plan = at.Plan(
            settings, padded(scaling), padded(self._column_sizes(effects), 1), padded(links, -1),
            np.full((len(config.engines), 2), -1.0), np.array(pairs, np.int64).reshape(-1, 2),
            self.statistics.rows, self.statistics.constants, np.array(LAGS), np.zeros((0, 3)),
            *[NOTHING] * 13, members, padded(signed), np.zeros((0, 0), np.int32), NO_INDICES,
        )  # type: ignore[call-arg]  # fmt: skip
        rows, length = len(self.statistics.table), whole_blocks(self.width)
        self._least = self.plan.columns[at.LEAST].copy()
        self.calibration = at.Calibration(
            np.full(rows, np.inf),
            np.ones((rows, 3, length), np.float32),
            np.ones((at.NOISE_FIELDS, length), np.float32),
        )
        if part is not None:
            self._add_model(part)

    def _column_sizes(self, effects: np.ndarray) -> np.ndarray:
        config, columns, part = self._config, self.columns, self._part
        sizes = np.zeros((at.COLUMN_FIELDS, self.width), np.float32)
        sizes[at.UNIT] = 1
        for own, column in zip(sizes.T, columns, strict=False):
            quantity = config.quantity_of(column.channels[0])
            own[at.UNIT], own[at.SETTLES] = column.unit, quantity.settles
            own[at.IDLING], own[at.FOLLOWS] = quantity.idling, quantity.follows
            own[at.LEAST] = np.nan_to_num(column.least_change / column.unit)
            own[at.LEAST_NOISE] = np.nan_to_num(column.least_noise / column.unit)
            own[at.ONE_COUNT] = config.channels[column.channels[0]].resolution or 0
            if np.isnan(column.least_change):
                own[at.LEAST_SHARE] = quantity.least_change / (quantity.typical or np.inf)
        if part is not None:
            monitored, numbers = len(config.monitored), self._numbers
            own = sizes[:, :monitored]
            count, flat = (array(part, name, np.float64, monitored) for name in ("count", "flat"))
            own[at.FLOOR] = (COUNT_NOISE * count / own[at.UNIT]) ** 2
            own[at.LEAST] = np.maximum(own[at.LEAST], FLAT_COUNTS * flat * count / own[at.UNIT])
            noise, readings = (array(part, n, np.float64, numbers) for n in ("noise", "readings"))
            own[at.ONE_READING], own[at.TRAINED] = noise[:monitored], (noise / readings)[:monitored]
        for own, (_, effect) in zip(sizes.T[len(columns) :], effects, strict=True):
            moved = np.flatnonzero(effect)
            own[at.IDLING] = sizes[at.IDLING, moved].max()
            own[at.LEAST] = (sizes[at.LEAST, moved] / abs(effect[moved])).min()
        return sizes

    def _add_model(self, part: Part) -> None:
        config, plan, width = self._config, self.plan, self.width
        monitored, numbers, rows = len(config.monitored), self._numbers, len(plan.table)
        for row, name in enumerate(("centre", "scale", "lowest", "highest", "error")):
            plan.scaling[row, :numbers] = array(part, name, np.float64, numbers)
        resting = array(part, "same limit", np.float64, len(config.names))
        plan.scaling[at.RESTLESS, :numbers] = resting[:numbers] < np.inf
        plan.power[:] = array(part, "power", np.float64, len(config.engines), 2)
        _require((plan.power[:, 0] < numbers).all(), "power")
        terms = array(part, "terms", np.float64, None, 3)
        inside = np.where(np.isnan(terms[:, 2:]), numbers, len(config.names))
        _require(((terms[:, :2] >= 0) & (terms[:, :2] < inside)).all(), "terms")
        inputs = numbers + len(terms)
        activity = activity_size(inputs, monitored, numbers)[0]
        means, spreads = context_size(inputs, monitored, numbers)

        def matrix(name: str, heights: tuple[int, ...], columns: int | None) -> np.ndarray:
            values = array(part, name, np.float32, None, columns)
            _require(len(values) in heights, name)
            return values

        mean_hidden = matrix("mean hidden", (means + 1,), None)
        spread_hidden = matrix("spread hidden", (spreads + 1,), None)
        envelope = matrix("envelope", (inputs - monitored + 1,), None)
        partners = array(part, "partners", np.int64, None, monitored)
        _require(((partners >= 0) & (partners < numbers)).all(), "partners")
        windows = array(part, "windows", np.int64, None, 2)
        _require(((windows >= 0) & (windows < [rows, 5])).all(), "windows")
        plan.settings["familiar"] = array(part, "familiar", np.float64, 1)

        def each_signal(values: np.ndarray) -> np.ndarray:
            return padded(values.reshape(len(values), -1, width)).reshape(len(values), -1)

        mean_output = matrix("mean output", (0, means + mean_hidden.shape[1] + 1), monitored)
        spread_output = matrix("spread output", (spread_hidden.shape[1] + 1,), 6 * width)
        mean_hidden, mean_output = padded_network(mean_hidden, mean_output)
        spread_hidden, spread_output = padded_network(spread_hidden, each_signal(spread_output))
        centres = matrix("centres", (envelope.shape[1] + 1,), None)
        centres = centres[:, np.arange(whole_blocks(centres.shape[1])) % max(centres.shape[1], 1)]
        self.plan = plan._replace(
            lags=array(part, "lags", np.float64, len(LAGS)),
            terms=terms,
            peers=padded(matrix("peers", (inputs + 1, (1 + PEER_LAGS) * inputs + 1), numbers)),
            peer_spread=padded(matrix("peer spread", (1, activity + 1), monitored)),
            activity_bounds=padded(matrix("activity bounds", (2,), activity)),
            lag_doubt=padded(matrix("lag doubt", (PEER_LAGS,), monitored)),
            coupling=padded(matrix("coupling", (inputs,), monitored)),
            reliance=padded(matrix("reliance", (inputs,), width)),
            mean_hidden=mean_hidden,
            mean_output=mean_output,
            spread_hidden=spread_hidden,
            spread_output=spread_output,
            spread_bounds=np.exp(
                each_signal(matrix("spread bounds", (2,), 6 * width)).clip(-40, 40)
            ),
            envelope=padded(envelope),
            centres=padded(centres),
            partners=padded(partners.astype(np.int32)),
            windows=windows,
        )
        noise = array(part, "column noise", np.float64, at.NOISE_FIELDS, width)
        self.calibration = at.Calibration(
            self.statistics.thresholds(config, part),
            padded(array(part, "scales", np.float32, rows, 3, width), 1),
            padded(noise.astype(np.float32), 1),
        )
        # Where no least change is known, the conditions' model gets a multiple of its own errors:
        # those that are rare and large, and those too slow for minutes of frames to average out.
        usual, memory = noise[at.VARIANCE], np.maximum(noise[at.MEMORY] - LEAST_FRAMES, 0)
        errors = np.hypot(noise[at.ERRATIC], np.sqrt(usual * memory / LEARNING_FRAMES))
        least, least_noise = self._least[:width], plan.columns[at.LEAST_NOISE, :width]
        least[:] = np.where(least > 0, least, RUN_FACTOR * errors)
        least_noise[:] = np.where(least_noise, least_noise, np.maximum(np.sqrt(usual) / 2, errors))

    def new_asset(self, period: float) -> at.Asset:
        plan, width, modelled = self.plan, self.width, self._part is not None
        monitored, numbers, length = len(self._config.monitored), self._numbers, len(self._least)
        inputs = whole_blocks(numbers + len(plan.terms)) * modelled
        noise, count = self.calibration.noise, (len(plan.partners) + 2) * modelled
        levels = np.zeros((len(at.LEVEL_FIELDS), 2, length), np.float32)
        levels[at.BASE_VARIANCE] = noise[at.FLEET : at.FLEET + 2] if modelled else at.UNKNOWN
        levels[at.LEVEL_VARIANCE] = levels[at.BASE_VARIANCE] + noise[at.WANDER : at.WANDER + 2]
        filters = np.zeros((len(at.FILTER_FIELDS), length), np.float32)
        filters[[at.UNSEEN, at.SINCE_END]], filters[at.AWAY] = np.inf, np.nan
        slopes = np.zeros((count + 1, count, whole_blocks(monitored)), np.float32)
        prior = SLOPE_PRIOR * noise[at.PEER_VARIANCE, : slopes.shape[2]]
        slopes[range(count), range(count)] = prior
        delay = max(round(PAST_DELAY / max(TICK, period)), LEARNING_FRAMES // 8)
        queue = np.zeros(((delay + 1) * modelled, QUEUE_ROWS, whole_blocks(numbers)), np.float32)
        slopes[:1, :1] = queue[-1:, SUM] = at.UNKNOWN
        learners, counts = (
            records(at.LEARNER, width + numbers - monitored),
            plan.columns[at.ONE_COUNT],
        )
        learners["count"] = np.inf
        learners["count"][:width] = np.where(counts, counts, np.inf)[:width]
        return at.Asset(
            records(at.OWN, flight=-1, memory=1, status=at.LEARNING),
            np.zeros((at.INPUT_ROWS, inputs), np.float32),
            np.zeros(inputs, np.float32),
            np.repeat(np.array([[np.nan], [0]], np.float32), numbers, axis=1),
            np.zeros((2, max(width, numbers))),
            levels,
            filters,
            slopes,
            queue,
            np.zeros((len(plan.table), len(BANK_FIELDS), length), np.float32),
            self.statistics.pool,
            records(at.FINDING_STATE, width, patience=1),
            records(at.COVERAGE, len(self._config.engines)),
            learners,
            np.zeros((len(plan.table) * (not modelled), width)),
        )

    def new_work(self) -> at.Work:
        plan, length, monitored = self.plan, len(self._least), len(self._config.monitored)
        sizes = self._numbers + len(plan.terms), monitored, self._numbers
        layers = plan.mean_hidden, plan.spread_hidden, plan.envelope, plan.centres
        flags, least = np.zeros((at.FLAGS, length), bool), np.zeros((4, length), np.float32)
        flags[at.EITHER, : len(self.columns)] = True
        flags[at.DIRECTION, len(self.columns) : self.width] = True
        least[at.USUAL_LEAST] = self._least
        row = np.zeros((at.WORK_ROWS, max(length, whole_blocks(self._numbers))), np.float32)
        row[[at.STANDARD, at.WITHIN]] = np.nan
        return at.Work(
            flags,
            row,
            np.zeros(activity_size(*sizes)[1], np.float32),
            np.zeros(context_size(*sizes)[1], np.float32),
            np.zeros((2, max(layer.shape[1] for layer in layers)), np.float32),
            np.zeros((len(at.SIGNALS), length), np.float32),
            np.ones((len(at.SIGNALS), length), np.float32),
            np.zeros((len(SOURCES), 3, length), np.float32),
            np.zeros((2, len(plan.partners) + 2, whole_blocks(monitored)), np.float32),
            np.zeros((2, length)),
            records(at.PACE, len(plan.table)),
            np.zeros(len(plan.table)),
            least,
            np.zeros((6, self.width)),
            np.zeros((3, length), np.float32),
        )
