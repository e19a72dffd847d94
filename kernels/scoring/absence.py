"""What is forgotten when a channel's readings stop, and when they come back."""

import numpy as np

from kernels.compile import step
from kernels.lanes import LANES, blocks, lanes, some, where
from kernels.scoring import state as at
from kernels.scoring.blame import forget_peers, relearn_peers
from kernels.scoring.evidence import clear_evidence
from kernels.scoring.state import Asset, Plan, Work
from kernels.simd import bits, lowest_bit
from kernels.tuning import DEVIATIONS, LEAP, LONG_TIME, OUTLIER, PAST_DELAY


@step
def welcome_back(plan: Plan, asset: Asset, work: Work, seconds: float) -> None:
    """Relearn the peers of a channel that was long away. Call it before the filters run."""
    for block in range(blocks(plan.settings[0].monitored) if seconds < LEAP else 0):
        c = lanes(block)
        back = work.flags[at.JUDGED, c] & work.flags[at.PRESENT, c]
        long = (asset.filters[at.UNSEEN, c] > PAST_DELAY) & (asset.doubt[c] > 0)
        came = bits(back & long & (asset.filters[at.WAS_PRESENT, c] == 0))
        while came:
            relearn_peers(plan, asset, work, block * LANES + lowest_bit(came), DEVIATIONS)
            came &= came - 1


@step
def forget_failed(plan: Plan, asset: Asset, work: Work, seconds: float) -> None:
    """What a channel read as it failed is no evidence."""
    for block in range(blocks(plan.settings[0].blamable)):
        c = lanes(block)
        present, before = work.flags[at.PRESENT, c], asset.filters[at.WAS_PRESENT, c] > 0
        gone = bits(before & ~present & ~work.flags[at.FOUND, c] & work.flags[at.EITHER, c])
        if some(work.flags[at.FOUND, c] & ((before & ~present) | (present & ~before))):
            for d in range(plan.settings[0].blamable, plan.settings[0].width):
                asset.filters[at.UNSEEN, d] = np.inf  # or its fault would make them jump
        asset.filters[at.WAS_PRESENT, c] = where(present, 1.0)
        asset.filters[at.SINCE_END, c] += seconds
        settled = (asset.filters[at.SINCE_END, c] > LONG_TIME) | work.flags[at.FOUND, c]
        work.flags[at.SETTLED, c] = present & settled
        while gone:
            k = block * LANES + lowest_bit(gone)
            clear_evidence(plan, asset, k, True)
            wild = asset.filters[at.AWAY, k] ** 2 > OUTLIER**2 * work.variances[at.SPLIT, k]
            if wild and k < plan.settings[0].monitored and not plan.settings[0].learning:
                asset.doubt[k] = DEVIATIONS  # it lingers in the lags
                forget_peers(plan, asset, work, k, asset.filters[at.AWAY, k])
            gone &= gone - 1
