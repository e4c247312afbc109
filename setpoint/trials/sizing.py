"""How long the blocks are and how many, from how the log's own unexplained part would have fooled such a trial."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from setpoint.common.thresholds import TRIAL_CHANCE_OF_LUCK, TRIAL_POWER
from setpoint.decision.problem.problem import Problem
from setpoint.effects.paths import usual_hold
from setpoint.effects.response import settled_after
from setpoint.effects.ringing import Holds
from setpoint.effects.surfaces import moves_of
from setpoint.effects.target_effects import TargetEffects
from setpoint.trials.aim import Aim, unknown_decisions
from setpoint.trials.calendar import Calendar
from setpoint.trials.design import fewest_pairs

MOST_PAIRS = 20
_FEWEST_STEPS = 6  # pairs in a step test: fewer would pass for rare excursions
_ALLOWANCE = 1.15  # on the noise, which is itself an estimate, and from a model that was fitted to it
_BAND, _FINEST = 0.05, 0.01  # settled: within so much of the final change, or failing that of the largest
_LEAST_SETTLED, _LONGEST_WAIT = 0.3, 0.1  # of the log's rows
_LONGEST_EXPLORATION = 1.5  # times the shortest such trial: the next one will add to it
_UNKNOWN_SETTLING = 50  # such times in the log
_FEWEST_ROWS, _ROWS_FOR_A_LIMIT, _FEWEST_READINGS = 5, 20, 2  # that count in a block


@dataclass(frozen=True)
class Claim:
    """One thing that the trial is to show."""

    size: float
    noise: np.ndarray  # in its units, for each row of the record; NaN without a reading
    variance_factor: float = 1.0  # 1 if each pair measures it whole


@dataclass(frozen=True)
class Size:
    length: float  # of a block, in the calendar's units
    pairs: int
    chances: list[float]  # for each claim

    @property
    def chance(self) -> float:
        return float(np.prod(self.chances))


def settling_rows(problem: Problem, aim: Aim) -> int:
    """In rows of the record. Where earlier moves were seen to ring, that says more than a response fitted to it."""
    plant, holds, used = problem.plant, _holds(problem), problem.spec.targets_used()
    times = [0]
    for name, own, readings in zip(plant.targets, plant.effects, plant.record.y.T, strict=True):
        if name in used and holds.ringing(readings - own.fitted):
            times.append(holds.rows_to_settle(readings, own.fitted))
        elif name in used:
            times += [_by_the_response(problem, aim, own, columns) for columns in aim.factors]
    if aim.kind != "confirm" and any(_is_unknown(problem, columns) for columns in aim.factors):
        times.append(len(plant.record.y) // _UNKNOWN_SETTLING)
    return max(*times, _operators_wait(problem, aim) // 2)


def _by_the_response(problem: Problem, aim: Aim, own: TargetEffects, columns: list[int]) -> int:
    ends = np.array([aim.base, aim.base])
    ends[1, columns] = aim.goal[columns]
    finest = _FINEST if aim.kind == "confirm" else _BAND  # else the next run fits the transients too
    stated = [time for column in columns if (time := own.decisions[column].settling_time) is not None]
    move = moves_of(problem.plant.surface).scaling(ends)[own.inputs]
    return max(settled_after(own.response.step_response(move), _BAND, finest), *stated) if stated else 0


def _is_unknown(problem: Problem, columns: list[int]) -> bool:
    return any(each.column in columns for each in unknown_decisions(problem))


def _operators_wait(problem: Problem, aim: Aim) -> int:
    """Small moves show little of what a far larger one does, but operators know how long to wait."""
    record, widths = problem.plant.record, np.ptp(problem.plant.seen, axis=0)
    untried = np.flatnonzero((np.abs(aim.goal - aim.base) > 2 * widths) & (widths > 0))
    return int(min(max((usual_hold(record.raw[:, c]) for c in untried), default=0), _LONGEST_WAIT * len(record.y)))


def choose_size(problem: Problem, aim: Aim, claims: list[Claim], settling: int, calendar: Calendar) -> Size:
    """The shortest trial with enough power; or else the most powerful that is no longer than the log."""
    sizes = sorted(_sizes(problem, aim, claims, settling, calendar), key=lambda each: each.pairs * each.length)
    record = problem.plant.record
    longest = len(record.y) * record.stride * calendar.step
    if aim.kind == "edge":
        longest = min(longest, _LONGEST_EXPLORATION * 2 * sizes[0].pairs * sizes[0].length)
    sizes = [sizes[0], *(each for each in sizes if 2 * each.pairs * each.length <= longest)]
    return next((each for each in sizes if each.chance >= TRIAL_POWER), max(sizes, key=lambda each: each.chance))


def _sizes(problem: Problem, aim: Aim, claims: list[Claim], settling: int, calendar: Calendar) -> Iterator[Size]:
    record, spec, factors = problem.plant.record, problem.spec, len(aim.factors)
    a_row = record.stride * calendar.step
    used = record.y[:, [problem.plant.targets.index(name) for name in spec.targets_used()]]
    gap = len(used) / max(np.isfinite(used).sum(axis=0).min(initial=len(used)), 1)
    counted = max(_FEWEST_READINGS * gap, _ROWS_FOR_A_LIMIT if spec.limits_on_targets else _FEWEST_ROWS, settling / 2)
    fewest = max(fewest_pairs(factors), _FEWEST_STEPS * (aim.kind == "step test"))
    pairs = np.arange(fewest, max(MOST_PAIRS, fewest) + 1)
    freedom = 2 * pairs - factors - 2
    settled = _holds(problem).after(settling)  # as in the trial, unless that leaves too little of the log
    noises = [np.where(settled | (settled.mean() < _LEAST_SETTLED), each.noise, np.nan) for each in claims]
    for length in calendar.lengths(max(settling + counted, _operators_wait(problem, aim)) * a_row):
        errors = [_pair_error(each, int(length / a_row + 1e-9), settling) for each in noises]
        shifts = [
            each.size / (error * np.sqrt(each.variance_factor / pairs) + 1e-300)
            for each, error in zip(claims, errors, strict=True)
        ]
        critical = stats.t.isf(TRIAL_CHANCE_OF_LUCK, freedom)
        chances = stats.nct.sf(critical, freedom, np.minimum(np.reshape(shifts, (-1, len(pairs))), 20))
        yield from (Size(length, int(count), own.tolist()) for count, own in zip(pairs, chances.T, strict=True))


def _holds(problem: Problem) -> Holds:
    return Holds.of(problem.plant.record.raw[:, problem.spec.decision_columns].T)


def _pair_error(noise: np.ndarray, length: int, settling: int) -> float:
    """The root mean square difference between two blocks in a row, had they begun at any row of the log."""
    known, counted = np.isfinite(noise), length - settling
    sums, counts = (np.append(0, np.cumsum(each)) for each in (np.where(known, noise, 0), known))
    with np.errstate(invalid="ignore"):
        means = (sums[counted:] - sums[:-counted]) / (counts[counted:] - counts[:-counted])
    differences = means[length:] - means[:-length]
    differences = differences[np.isfinite(differences)]
    is_enough = len(differences) >= 2 * length
    return _ALLOWANCE * float(np.sqrt(np.mean(differences**2)) if is_enough else np.sqrt(2) * np.nanstd(noise))
