"""The whole batch: which scenario gets each run, and for what purpose it is chosen."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from setpoint.common.errors import Finding
from setpoint.common.wording import assignments, count, quoted
from setpoint.decision.problem.spec import Scenario
from setpoint.experiments.acquisition import AcquisitionSearch, Baseline
from setpoint.experiments.campaign import Campaign
from setpoint.experiments.observations import Observations
from setpoint.experiments.space import DesignSpace
from setpoint.experiments.taken import space_filling

IMPROVEMENT, NEW_CATEGORY, FILL, REPEAT = "gain", "new_category", "space_filling", "repeat"
_CANDIDATES = 1024
_MOST_PLATES = 6  # values of `same_in_batch` for which a whole batch is planned


@dataclass(frozen=True)
class PlannedRun:
    row: np.ndarray
    scenario: Scenario
    purpose: str
    improvement: float = 0.0  # expected, as a share of the hypervolume


def plan_batch(observations: Observations, size: int, rng: np.random.Generator) -> "Batch":
    """With `same_in_batch`, a free batch nominates values, and the one whose own batch promises most is taken."""
    campaign, spec = Campaign(observations, size, rng), observations.spec
    decisions = zip(spec.decision_columns, spec.section.decisions.values(), strict=True)
    free = Batch(campaign, {}, size, rng)
    if not (shared := [column for column, decision in decisions if decision.same_in_batch]):
        return free
    wanted = list(dict.fromkeys(tuple(run.row[shared]) for run in free.runs))
    values = list(dict.fromkeys([*wanted[: _MOST_PLATES - 1], *_roomiest(campaign, shared)]))
    plates = (Batch(campaign, dict(zip(shared, each, strict=True)), size, rng) for each in values[:_MOST_PLATES])
    return max(plates, key=lambda batch: batch.merit)


def _roomiest(campaign: Campaign, shared: list[int]) -> list[tuple[float, ...]]:
    """The values that can be shared, those with the most untaken runs first."""
    raw = np.vstack([allowed for _, allowed in campaign.spaces])
    is_open = campaign.taken.repeats(raw) == 0
    _, first, which = np.unique(raw[:, shared], axis=0, return_index=True, return_inverse=True)
    order = np.lexsort([first, -np.bincount(which.ravel(), is_open)])
    return [tuple(row[shared]) for row in raw[first[order[:_MOST_PLATES]]]]


class Batch:
    def __init__(self, campaign: Campaign, shared: dict[int, float], size: int, rng: np.random.Generator) -> None:
        """`shared`: the value that all runs have in these columns."""
        self.surrogate, self.size, self.rng = campaign.surrogate, size, rng
        self.taken, self.findings = copy(campaign.taken), list(campaign.findings)
        self.runs: list[PlannedRun] = []
        spaces = campaign.spaces
        if shared:
            spaces = [campaign.sharing(space.scenario, allowed, shared, rng) for space, allowed in spaces]
        untried = self.taken.untried_levels(np.vstack([allowed for _, allowed in spaces]))
        self.for_new_categories = untried if untried <= (size + 1) // 2 else 0
        self.closed = [assignments(space.scenario.given.items()) for space, allowed in spaces if not len(allowed)]
        if self.closed:
            message = f"No run at {quoted(self.closed)} can have the value that this batch shares."
            self.findings.append(Finding("scenario_impossible", message))
        with_room = [(*each, baseline) for each, baseline in zip(spaces, campaign.baselines, strict=True)]
        while with_room and len(self.runs) < size:  # what one scenario has no room for goes to the others
            with_room = [
                each for place, each in enumerate(with_room) if self._fill_scenario(*each, len(with_room) - place)
            ]
        self._repeat(spaces)

    @property
    def merit(self) -> tuple[int, int, float]:
        """First no scenario left out, then no repeats, then the expected improvement of all runs together."""
        repeats = sum(run.purpose == REPEAT for run in self.runs)
        return -len(self.closed), -repeats, sum(run.improvement for run in self.runs)

    def _fill_scenario(self, space: DesignSpace, allowed: np.ndarray, baseline: Baseline | None, sharing: int) -> bool:
        """Add this scenario's share of the runs that are left. False if its settings ran out."""
        search = None
        for _ in range(-(-(self.size - len(self.runs)) // sharing)):
            if not len(untaken := allowed[self.taken.repeats(allowed) == 0]):
                return False
            if self.surrogate and baseline and not search:
                search = AcquisitionSearch(space, untaken, baseline, self.surrogate, self.taken, self.rng)
            self._add(run := self._next(space.scenario, untaken, search))
            if search:
                search.add(run.row)
        return True

    def _next(self, scenario: Scenario, untaken: np.ndarray, search: AcquisitionSearch | None) -> PlannedRun:
        if not search:
            return PlannedRun(space_filling(untaken[:_CANDIDATES], self.taken), scenario, FILL)
        # A few new categories each get a run. To try each of many would cost the campaign, so their worth decides.
        has_room = sum(run.purpose == NEW_CATEGORY for run in self.runs) < self.for_new_categories
        if has_room and len(new := untaken[self.taken.untried(untaken)]):
            row, improvement = search.most_promising(untried=True) or (
                space_filling(new[:_CANDIDATES], self.taken),
                0.0,
            )
            return PlannedRun(row, scenario, NEW_CATEGORY, improvement)
        if best := search.most_promising(untried=False):
            return PlannedRun(best[0], scenario, IMPROVEMENT, best[1])
        return PlannedRun(space_filling(search.within_limits(untaken[:_CANDIDATES]), self.taken), scenario, FILL)

    def _repeat(self, spaces: list[tuple[DesignSpace, np.ndarray]]) -> None:
        if not (left := self.size - len(self.runs)) or len(self.closed) == len(spaces):
            return
        message = f"Every allowed setting is taken, so the sheet has {count(left, 'repeat')}."
        self.findings.append(Finding("space_exhausted", message))
        scenarios = [space.scenario for space, allowed in spaces for _ in allowed]
        raw = np.vstack([allowed for _, allowed in spaces])
        feasibility = self.surrogate.feasibility(raw) if self.surrogate else np.ones(len(raw))
        for _ in range(left):
            place = np.where(feasibility >= feasibility.max() / 2, self.taken.repeats(raw), np.inf).argmin()
            self._add(PlannedRun(raw[place], scenarios[place], REPEAT))

    def _add(self, run: PlannedRun) -> None:
        self.runs.append(run)
        self.taken.add(run.row)
