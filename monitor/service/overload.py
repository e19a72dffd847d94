"""When to shed the forests: only when waiting any longer would lose samples."""

import time

from monitor.samples import Block

HOLD_TICKS = 5  # without overload, before the forests come back


class Overload:
    """Being behind is no reason to shed: a lossless publisher just waits.

    It is one when samples go missing meanwhile, or when the samples' own clock runs slower than
    the wall's, as then a live feed is filling its queue.
    """

    def __init__(self) -> None:
        self.caught_up = True  # the bus was found empty, with room to spare, in this tick
        self._spans: dict[str, list[float]] = {}  # by asset: its first and last time in this tick
        self._started = time.monotonic()
        self._lost = self._hold = 0

    @property
    def shedding(self) -> bool:
        return self._hold > 0

    def note(self, block: Block) -> None:
        if not self.caught_up:
            self._spans.setdefault(block.asset, [block.t[0], 0.0])[1] = block.t[-1]

    def tick(self, lost: int) -> None:
        """`lost` is the running total of gaps in `seq`."""
        now = time.monotonic()
        advance = max((last - first for first, last in self._spans.values()), default=0.0)
        falling_behind = 0 < advance < 0.9 * (now - self._started)
        if not self.caught_up and (lost > self._lost or falling_behind):
            self._hold = HOLD_TICKS
        elif self._hold:
            self._hold -= 1
        self.caught_up, self._spans, self._started, self._lost = False, {}, now, lost
