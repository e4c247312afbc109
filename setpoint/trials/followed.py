"""The blocks that the plant really went through. The plan says only where to look for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from setpoint.effects.ringing import Holds
from setpoint.trials.plan import TrialPlan

NEAR = 0.25  # of a decision's planned move: closer settings are the same
_SLACK = 0.5  # of that move: settings so far outside the plan's are no part of the trial
_LEAST_COUNTED = 0.3  # of the time that a planned block counts for
_LONGEST = 2  # times the plan's duration, with all pauses
_WIDTH_FOR_NOISE = 10  # a median of (this × noise / NEAR)² readings all but never strays by NEAR
_PROBES = 4  # a block, in finding how late the plan was followed


@dataclass(frozen=True)
class Spell:
    """Rows in which the settings stood still."""

    start: float
    end: float
    doses: np.ndarray


@dataclass(frozen=True)
class Followed:
    lateness: float
    settling: float  # as planned, or as long as the plant was seen to ring
    spells: list[Spell]  # those of the trial, also if they were cut short
    blocks: list[slice]  # the settled rows of each
    doses: np.ndarray  # (rows, varied decisions): 0 at the plan's base, and 1 at its goal

    @classmethod
    def of(cls, plan: TrialPlan, values: Mapping[str, np.ndarray], times: np.ndarray, step: float) -> "Followed":
        doses = doses_of(plan, values)
        planned = doses_of(plan, pd.DataFrame([block.settings for block in plan.blocks]))
        first = int(np.searchsorted(times, plan.blocks[0].start - plan.length))
        spells = _spells(doses[first:], times[first:], step, plan.length)
        lateness = _lateness(plan, planned, spells)
        spells = _of_the_trial(plan, planned, spells, lateness)
        longest = max(len(list(run)) for _, run in groupby(planned.tolist()))
        settling = max(plan.settling, step * _ringing(plan, values, times, spells))
        periods = [period for spell in spells for period in _settled_periods(plan, spell, longest, settling)]
        blocks = [slice(*np.searchsorted(times, period).tolist()) for period in periods[: len(planned)]]
        if len(periods) >= len(planned):
            spells = [spell for spell in spells if spell.start < periods[len(planned) - 1][1]]
        return cls(lateness, settling, spells, [block for block in blocks if block.start < block.stop], doses)


def doses_of(plan: TrialPlan, values: Mapping[str, np.ndarray] | pd.DataFrame) -> np.ndarray:
    doses = []
    for name in plan.varied:
        cells, base, goal = pd.Series(np.asarray(values[name])), plan.base[name], plan.goal[name]
        if isinstance(base, str) or isinstance(goal, str):
            doses.append(cells.map({base: 0.0, goal: 1.0}).fillna(2 + _SLACK))  # any other level is off the plan
        else:
            doses.append(((cells - base) / (goal - base)).ffill().bfill().fillna(2 + _SLACK))
    return np.array(doses, float).T


def _spells(doses: np.ndarray, times: np.ndarray, step: float, length: float) -> list[Spell]:
    """A running median takes out a meter's noise, and keeps the edges. After a long gap, the plant settles anew."""
    if not len(times):
        return []
    smooth = np.array([median_filter(own, _width(own, length / step), mode="nearest") for own in doses.T]).T
    stops = np.append(np.flatnonzero(np.diff(times) > length / 2 + step) + 1, len(times))
    spells, start = [], 0
    while start < len(times):
        end, stop = start + 1, stops[np.searchsorted(stops, start, "right")]
        while end < stop:
            ahead = smooth[end : min(end + int(length / step) + 1, stop)]
            moved = (np.abs(ahead - smooth[start]) > NEAR).any(axis=1)
            end += int(moved.argmax()) if moved.any() else len(ahead)
            if moved.any():
                break
        spells.append(Spell(times[start], times[end - 1] + step, np.median(doses[start:end], axis=0)))
        start = end
    return spells


def _width(doses: np.ndarray, rows_a_block: float) -> int:
    """No wider than the noise needs, or a block that was stopped at once would vanish."""
    noise = np.median(np.abs(np.diff(doses, prepend=doses[0])))
    return int(min((_WIDTH_FOR_NOISE * noise / NEAR) ** 2, rows_a_block / 3)) | 1


def _lateness(plan: TrialPlan, planned: np.ndarray, spells: list[Spell]) -> float:
    """The shift at which the settings agree best with the plan. Each that puts a real move on an early one is tried."""
    if not spells:
        return 0.0
    starts, actual = np.array([each.start for each in spells]), np.array([each.doses for each in spells])
    before = doses_of(plan, pd.DataFrame([plan.present]))
    moves = np.flatnonzero(np.abs(np.diff(planned, axis=0, prepend=before)).max(axis=1) > NEAR)[:2]
    shifts = np.append(0.0, np.subtract.outer(starts[1:], plan.blocks[0].start + moves * plan.length))
    shifts = np.array(sorted(shifts[shifts >= -plan.length], key=abs))
    probes = plan.blocks[0].start + (np.arange(_PROBES * len(planned)) + 0.5) * plan.length / _PROBES
    wanted, misses = np.repeat(planned, _PROBES, axis=0), []
    for shift in shifts:
        found = actual[np.maximum(np.searchsorted(starts, probes + shift, "right") - 1, 0)]
        apart = np.minimum(np.abs(found - wanted), 1).mean(axis=1)
        misses.append(np.where(probes + shift < spells[-1].end, apart, 0.5).mean())  # 0.5 is what chance gives
    best = float(shifts[np.argmin(np.round(misses, 2))])
    # After a pause, the later part may fit best. The trial began with the unbroken run of its settings before that.
    first = int(np.searchsorted(starts, plan.blocks[0].start + best, "right")) - 1
    while first > 1 and _is_planned(spells[first - 1], planned) and _is_planned(spells[first], planned):
        first -= 1
    is_move = first > 0 and len(moves) and (np.abs(actual[first] - planned[moves[0]]) <= NEAR).all()
    return min(best, starts[first] - plan.blocks[moves[0]].start) if is_move else best


def _is_planned(spell: Spell, planned: np.ndarray) -> bool:
    return bool((np.abs(spell.doses - planned) <= NEAR).all(axis=1).any())


def _of_the_trial(plan: TrialPlan, planned: np.ndarray, spells: list[Spell], lateness: float) -> list[Spell]:
    """Once the plan's time is over, only its own settings count."""
    start, duration, kept = plan.blocks[0].start + lateness, len(planned) * plan.length, []
    for spell in (each for each in spells if each.end > start and each.start < start + _LONGEST * duration):
        is_between = (np.abs(spell.doses - 0.5) <= 0.5 + _SLACK).all()
        if _is_planned(spell, planned) or (is_between and spell.start < start + duration):
            kept.append(Spell(max(spell.start, start), spell.end, spell.doses))
    return kept


def _ringing(plan: TrialPlan, values: Mapping[str, np.ndarray], times: np.ndarray, spells: list[Spell]) -> int:
    """In rows. The time before the trial shows the targets at rest."""
    if not spells:
        return 0
    start, end = spells[0].start, spells[-1].start + plan.length
    rows = slice(*np.searchsorted(times, [2 * start - end, end]).tolist())
    holds = Holds.from_moves(np.isin(times[rows], times[np.searchsorted(times, [each.start for each in spells])]))
    return max((holds.ringing(values[name][rows]) for name in plan.targets), default=0)


def _settled_periods(plan: TrialPlan, spell: Spell, longest: int, settling: float) -> list[tuple[float, float]]:
    """A spell may stand for several blocks, but for no more than the plan has in a row."""
    whole = min(spell.end - spell.start, (longest + 0.5) * plan.length)
    count = int(np.clip(round(whole / plan.length), 1, longest))
    if whole / count - settling < _LEAST_COUNTED * (plan.length - plan.settling):
        return []
    edges = np.linspace(spell.start, spell.start + whole, count + 1).tolist()
    return [(start + settling, end) for start, end in pairwise(edges)]
