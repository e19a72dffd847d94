"""How much of its running each engine is watched for."""

import numpy as np

from kernels.compile import step
from kernels.detectors.statistic import PAST, PRECISION
from kernels.findings import ENDED, FIRM, UNWATCHED, report
from kernels.lanes import blocks, filled, lanes, some, where
from kernels.scoring import state as at
from kernels.scoring.state import Asset, Plan, Work
from kernels.simd import total
from kernels.tuning import LEAP, LONG_TIME, WARM_UP, WITNESSES


@step
def _follow(
    coverage: np.ndarray, engine: int, watched: float, seconds: float, findings: np.ndarray
) -> None:
    """`watched` is the share of its channels that this frame could judge. Old frames fade."""
    own, span = coverage[engine], max(LONG_TIME, WARM_UP * seconds)
    kept = 1 - seconds / (2 * span)
    own.running, own.watched = kept * own.running + seconds, kept * own.watched + seconds * watched
    own.recent += min(seconds / (2 * LEAP), 1 / 16) * (watched - own.recent)
    share = own.watched / own.running
    if not own.blind and own.running > WITNESSES * span and max(share, own.recent) < 0.5:
        own.blind = 1
        findings[report(findings, UNWATCHED, engine, FIRM, findings[0].t - span)].amount = share
    elif own.blind and own.recent > WITNESSES and share > 0.5:
        own.blind = 0
        report(findings, UNWATCHED, engine, ENDED, findings[0].t)


@step
def check_coverage(
    plan: Plan, asset: Asset, work: Work, running: int, judged: int, seconds: float,
    findings: np.ndarray,
) -> bool:  # fmt: skip
    """Returns whether any channel was watched. One that is being learned is not yet missed."""
    settings, watched = plan.settings[0], False
    for engine in range(settings.engines):
        owned = read = filled(0)
        for block in range(blocks(settings.monitored) if judged >> engine & 1 else 0):
            c = lanes(block)
            own = work.flags[at.JUDGED, c] & (plan.links[at.ENGINE, c] == engine)
            shown = work.shown[at.DISTANCE, c] == work.shown[at.DISTANCE, c]
            seen = work.flags[at.PRESENT, c] if settings.learning else shown
            seen = seen | (work.sources[PAST, PRECISION, c] > 0)
            owned, read = owned + where(own, 1.0), read + where(own & seen, 1.0)
            watched |= some(own & shown)
        if running >> engine & 1 and settings.watched >> engine & 1:
            _follow(asset.coverage, engine, total(read) / max(total(owned), 1), seconds, findings)
    return watched
