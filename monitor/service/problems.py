"""What is wrong now, and a log that cannot be flooded."""

import logging
import math
import time

from monitor.errors import printable

BURST = 5  # lines of one kind that are logged before the rate applies
SECONDS_PER_LINE = 30.0
LONGEST_LINE = 500

log = logging.getLogger("onwing")


class Problems:
    """Kinds are a small fixed set of words, never text from the bus."""

    def __init__(self) -> None:
        self.current: dict[str, str] = {}
        self._allowance: dict[str, tuple[float, float, int]] = {}  # lines, as of, lines held back

    def set(self, kind: str, text: str) -> None:
        """Show a problem in status and the heartbeat until it is cleared."""
        if self.current.get(kind) != text[:LONGEST_LINE]:
            self.current[kind] = text[:LONGEST_LINE]
            self.say(kind, text)

    def clear(self, kind: str) -> None:
        if was := self.current.pop(kind, None):
            self.say(kind, f"no longer so: {was}", logging.INFO)

    def say(self, kind: str, text: str, level: int = logging.WARNING) -> None:
        now = time.monotonic()
        lines, then, held = self._allowance.get(kind, (BURST, -math.inf, 0))
        lines = min(BURST, lines + (now - then) / SECONDS_PER_LINE)
        if lines < 1:
            self._allowance[kind] = (lines, now, held + 1)
            return
        self._allowance[kind] = (lines - 1, now, 0)
        more = f" ({held} more like it were not logged)" if held else ""
        log.log(level, "%s%s", printable(text[:LONGEST_LINE]), more)
