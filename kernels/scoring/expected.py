"""The fleet's two models: each number from all the others, and each channel from the conditions.

An input that is absent, stopped or at fault is replaced by its own expected value, and the doubt
about that goes to the columns that lean on it.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.lanes import blocks, clip, exp, filled, lanes, maximum, minimum, some, where
from kernels.scoring import state as at
from kernels.scoring.dense import add_product, add_row, dense, network, set_bias
from kernels.scoring.inputs import COUNT, PEER_LAGS, add_terms, describe_activity, describe_context
from kernels.scoring.state import Asset, Plan, Work
from kernels.simd import flat, least, total
from kernels.tuning import DEVIATIONS, LEAST_FRAMES, MOST_STRANGE, SETTLE, WORSE


@step
def _predict(plan: Plan, inputs: np.ndarray, out: np.ndarray) -> None:
    count = plan.settings[0].numbers + len(plan.terms)
    set_bias(plan.peers, out)
    for lag in range(1 if len(plan.peers) == count + 1 else 1 + PEER_LAGS):
        add_product(inputs[lag, :count], plan.peers, lag * count, out)


@step
def doubt_conditions(plan: Plan, asset: Asset, values: np.ndarray, standard: np.ndarray) -> None:
    """Blank a condition that has leapt to zero or out of range and stayed, while no channel has
    followed it. Its sensor has failed, and it takes the intake a minute or more to prove that."""
    settings, inputs = plan.settings[0], asset.inputs
    for c in range(settings.monitored, settings.numbers):
        x = standard[c]
        odd = values[c] == 0 or not plan.scaling[at.LOWEST, c] <= x <= plan.scaling[at.HIGHEST, c]
        frozen = odd and (x == asset.conditions[at.FROZEN, c] or abs(x - inputs[0, c]) > 1)
        frozen = frozen and plan.scaling[at.RESTLESS, c] > 0 and asset.own[0].age > SETTLE
        for k in range(settings.monitored if frozen else 0):
            frozen &= not abs(inputs[0, k] - inputs[2, k]) > 1
        asset.conditions[at.FROZEN, c] = x if frozen else np.nan
        standard[c] = np.nan if frozen else x


@step
def _running_counterpart(plan: Plan, standard: np.ndarray, c: int, running: int) -> float:
    """What another engine reads in this one's place; NaN if none does."""
    other = int(plan.scaling[at.COUNTERPART, c])
    while other != c and not running >> int(plan.scaling[at.OWNER, other]) & 1:
        other = int(plan.scaling[at.COUNTERPART, other])
    return np.nan if other == c else standard[other]


@step
def _stand_in(
    plan: Plan, asset: Asset, work: Work, values: np.ndarray, running: int, seconds: float
) -> None:
    """Put expected values in place of the inputs that need it, each in the light of the last."""
    settings, now, predicted = plan.settings[0], asset.inputs[0], work.row[at.PREDICTED]
    standard, lost, faulty = work.row[at.STANDARD], 0, 0  # several would follow each other astray
    for c in range(settings.numbers):
        lost += c >= settings.monitored and math.isnan(standard[c])
        faulty += c < settings.monitored and (math.isnan(standard[c]) or work.flags[at.FOUND, c])
    for c in range(settings.numbers):
        at_fault = c < settings.monitored and work.flags[at.FOUND, c]
        error = plan.scaling[at.STAND_IN, c]
        stopped = running != 0 and not running >> int(plan.scaling[at.OWNER, c]) & 1
        if not (math.isnan(standard[c]) or at_fault or stopped):
            continue
        if c < settings.monitored:
            own = asset.slopes[len(asset.slopes) - 1, 0, c]
            doubt = max(asset.doubt[c], error, min(faulty * faulty * error, 1.0))
        else:  # it starts from where it was, so that nothing seems to jump
            asset.conditions[at.ASIDE, c] *= max(1 - seconds / plan.lags[COUNT - 1], 0.0)
            own, doubt = asset.conditions[at.ASIDE, c], max(asset.doubt[c], error)
        if c >= settings.monitored or stopped:
            most = DEVIATIONS if lost > 1 or stopped else WORSE * error
            doubt = min(doubt + seconds / SETTLE + (asset.own[0].age < SETTLE), most)
        guess = np.nan
        if stopped and c >= settings.monitored:  # the models know engines that are run alike
            guess = _running_counterpart(plan, standard, c, running)
        guess = predicted[c] + own if math.isnan(guess) else guess
        guess = min(max(guess, plan.scaling[at.LOWEST, c]), plan.scaling[at.HIGHEST, c])
        add_row(guess - now[c], plan.peers, c, predicted)
        now[c], asset.doubt[c] = guess, doubt
    for k in range(len(plan.terms)):
        if not math.isnan(plan.terms[k, 2]) and math.isnan(values[int(plan.terms[k, 0])]):
            asset.doubt[settings.numbers + k] = 0.25
    add_terms(plan.terms, values, now, settings.numbers)


@step
def _spread_doubt(plan: Plan, asset: Asset, work: Work, seconds: float) -> None:
    """A stand-in's error lasts, and lingers in the lags, so no mean of frames sees within it."""
    doubtful = False
    for block in range(blocks(plan.settings[0].width)):
        work.row[at.PEER_UNSURE, lanes(block)] = work.row[at.UNSURE, lanes(block)] = 0.0
    for block in range(blocks(plan.settings[0].monitored)):  # the models see a reading clipped
        c = lanes(block)
        clipped = abs(work.row[at.STANDARD, c] - asset.inputs[0, c]) > 1
        clipped = clipped & work.flags[at.JUDGED, c]
        asset.doubt[c] = maximum(where(clipped, plan.scaling[at.STAND_IN, c]), asset.doubt[c])
    for block in range(blocks(len(asset.doubt))):
        doubtful |= some(asset.doubt[lanes(block)] > 0)
    asset.own[0].guessing = doubtful
    for k in range(len(plan.coupling) if doubtful else 0):
        if asset.doubt[k] > 0:
            add_row(asset.doubt[k], plan.coupling, k, work.row[at.PEER_UNSURE])
            add_row(asset.doubt[k], plan.reliance, k, work.row[at.UNSURE])
            left = asset.doubt[k] * (1 - min(seconds / plan.lags[PEER_LAGS - 1], 1.0)) ** 2
            asset.doubt[k] = left if left > 1e-4 else 0.0


@step
def _strangeness(plan: Plan, work: Work) -> float:
    """The factor on every variance for conditions far from any in training, where models err."""
    if not plan.centres.size:
        return 1.0
    place, distances, nearest, squares = work.units[0], work.units[1], filled(np.inf), filled(0)
    dense(work.context, plan.envelope, place)
    dense(place, plan.centres, distances)
    for block in range(blocks(plan.centres.shape[1])):
        nearest = minimum(nearest, distances[lanes(block)])
    for block in range(blocks(plan.envelope.shape[1])):
        squares = squares + place[lanes(block)] * place[lanes(block)]
    distance = least(nearest) + total(squares)
    return min(max(distance / plan.settings[0].familiar, 1.0), MOST_STRANGE)


@step
def _peer_variance(plan: Plan, asset: Asset, work: Work) -> None:
    settings, variance, activity = plan.settings[0], work.row[at.PEER_SPREAD], work.activity
    if len(plan.peer_spread) > 1:
        bounds = plan.activity_bounds
        describe_activity(
            asset.inputs, settings.monitored, settings.numbers, len(plan.terms), activity
        )
        for block in range(blocks(bounds.shape[1])):
            k = lanes(block)
            activity[k] = clip(activity[k], bounds[0, k], bounds[1, k])
    dense(activity, plan.peer_spread, variance)
    for block in range(blocks(settings.monitored)):
        variance[lanes(block)] = exp(variance[lanes(block)])
    for lag in range(len(plan.lag_doubt)):
        if asset.own[0].age < 4 * plan.lags[lag]:
            add_row(math.exp(-2 * asset.own[0].age / plan.lags[lag]), plan.lag_doubt, lag, variance)


@step
def expect(
    plan: Plan, asset: Asset, work: Work, values: np.ndarray, running: int, seconds: float
) -> float:
    """Fill the row's expected values, the signals' variances and the doubt. Returns strangeness."""
    settings, row, variances = plan.settings[0], work.row, flat(work.variances)
    _predict(plan, asset.inputs, row[at.PREDICTED])
    lacking = asset.own[0].found > 0 or running not in (0, (1 << settings.engines) - 1)
    for c in range(len(values)):
        lacking |= math.isnan(values[c])
    for c in range(settings.monitored, settings.numbers):
        aside = row[at.STANDARD, c] - row[at.PREDICTED, c]
        lacking |= math.isnan(aside)
        if not math.isnan(aside):
            most = LEAST_FRAMES * math.sqrt(plan.scaling[at.STAND_IN, c])
            asset.conditions[at.ASIDE, c] = min(max(aside, -most), most)
    if lacking:
        _stand_in(plan, asset, work, values, running, seconds)
    _spread_doubt(plan, asset, work, seconds)
    if not running:
        return 1.0
    _peer_variance(plan, asset, work)
    describe_context(
        asset.own, asset.inputs, settings.monitored, settings.numbers, len(plan.terms), work.context
    )
    varies = len(plan.spread_output) > 1
    if varies:
        network(work.context, plan.spread_hidden, plan.spread_output, work.units[0], variances)
    for block in range(blocks(len(variances))):
        k = lanes(block)
        lowest, highest = plan.spread_bounds[0, k], plan.spread_bounds[1, k]
        variances[k] = clip(exp(variances[k]), lowest, highest) if varies else lowest
    if len(plan.mean_output):
        network(
            work.context, plan.mean_hidden, plan.mean_output, work.units[0], row[at.EXPECTATION]
        )
    for c in range(0 if len(plan.mean_output) else settings.monitored):
        row[at.EXPECTATION, c], row[at.UNSURE, c] = row[at.PREDICTED, c], row[at.PEER_UNSURE, c]
        work.variances[at.SPLIT, c] = row[at.PEER_SPREAD, c]
    for block in range(blocks(settings.monitored)):
        work.variances[at.PEERS, lanes(block)] *= row[at.PEER_SPREAD, lanes(block)]
    return _strangeness(plan, work)
