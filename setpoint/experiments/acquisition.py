"""One scenario's next run, by expected hypervolume improvement, given all runs that are done or chosen.

Seen from the reference point, a front's hypervolume is the mean over all directions of how far the front reaches,
raised to the number of objectives (Deng and Zhang 2019). Each posterior sample has its own directions.
"""

from copy import copy
from dataclasses import dataclass

import moocore
import numpy as np

from setpoint.common.arrays import evenly, in_blocks
from setpoint.experiments.space import DesignSpace
from setpoint.experiments.surrogate import MOST_GP_ROWS, Surrogate
from setpoint.experiments.taken import TakenSettings

_DIRECTIONS, _SAMPLES_FOR_SCALE = 24, 16
_GLOBAL, _AROUND_RUNS, _PARENTS, _CHILDREN, _REFINEMENTS = 512, 256, 6, 16, 3
_BLOCK, _RESCORED = 512, 96  # runs that are scored at once
_MIN_SPACING = 0.05  # of each range; the acquisition value of a run closer to another is reduced


class HypervolumeImprovement:
    """Costs are (runs, samples, objectives). `violation` is (runs, samples); a run counts only where it is 0."""

    def __init__(self, costs: np.ndarray, violation: np.ndarray, rng: np.random.Generator) -> None:
        """The runs given here set the scale: they should cover the space."""
        samples, objectives = costs.shape[1:]
        ends = []
        for sample in range(_SAMPLES_FOR_SCALE):
            points = costs[violation[:, sample] == violation[:, sample].min(), sample]
            front = points[moocore.is_nondominated(points)] if objectives > 1 else points.min(axis=0, keepdims=True)
            ends.append([front.min(axis=0), np.maximum(front.max(axis=0), np.median(costs[:, sample], axis=0))])
        best, worst = np.median(ends, axis=0)
        self.span = np.where(worst > best, worst - best, np.maximum(costs.std(axis=(0, 1)), 1e-12))
        self.reference = worst + 0.1 * self.span
        directions = np.abs(rng.normal(size=(objectives, samples, _DIRECTIONS if objectives > 1 else 1)))
        self.steps = (np.linalg.norm(directions, axis=0) / directions).astype(np.float32)
        self.front = np.zeros(directions.shape[1:], np.float32)

    def volumes(self, costs: np.ndarray, violation: np.ndarray) -> np.ndarray:
        """(runs, samples, directions): what each run would cover on its own."""
        better = (np.clip((self.reference - costs) / self.span, 0, 10) * (violation == 0)[:, :, None]).astype(
            np.float32
        )
        reach = better[:, :, :1] * self.steps[0]
        for objective in range(1, len(self.steps)):
            np.minimum(reach, better[:, :, objective, None] * self.steps[objective], out=reach)
        return reach ** len(self.steps)

    def expected(self, volumes: np.ndarray) -> np.ndarray:
        return np.maximum(volumes - self.front, 0).mean(axis=(1, 2))

    def add(self, volumes: np.ndarray) -> None:
        """Adds these runs to the front that later ones must improve on."""
        self.front = np.maximum(self.front, volumes.max(axis=0, initial=0))


@dataclass(frozen=True)
class Baseline:
    """What one scenario's new runs must improve on."""

    improvement: HypervolumeImprovement
    good_runs: np.ndarray

    @classmethod
    def of(
        cls,
        space: DesignSpace,
        allowed: np.ndarray,
        surrogate: Surrogate,
        taken: TakenSettings,
        rng: np.random.Generator,
    ) -> "Baseline":
        """Runs count with their posterior mean, so that a lucky reading does not raise the bar."""
        improvement = HypervolumeImprovement(*surrogate.outcomes(allowed[:_GLOBAL]), rng)
        runs = np.vstack([taken.done[evenly(len(taken.done), MOST_GP_ROWS)], taken.pending])
        moved = space.moved_here(runs)
        volumes = improvement.volumes(*surrogate.expected_outcomes(moved))
        improvement.add(volumes[surrogate.equivalent(runs, moved) & (space.input_violation(moved) == 0)])
        return cls(improvement, moved[np.argsort(-volumes.mean(axis=(1, 2)), kind="stable")[: _AROUND_RUNS // 8]])


class AcquisitionSearch:
    """Greedy: each run is chosen for what it adds to the others, which are believed to give what is expected."""

    def __init__(
        self,
        space: DesignSpace,
        untaken: np.ndarray,
        baseline: Baseline,
        surrogate: Surrogate,
        taken: TakenSettings,
        rng: np.random.Generator,
    ) -> None:
        self.space, self.surrogate, self.taken, self.rng = space, surrogate, taken, rng
        self.improvement, self.believer = copy(baseline.improvement), surrogate.believing(taken.pending)
        self.pool = untaken
        if space.listed is None:
            around, rest = space.near(rng.choice(baseline.good_runs, _AROUND_RUNS), rng), untaken[_GLOBAL:]
            self.pool = np.vstack([untaken[:_GLOBAL], rest[taken.untried(rest)][:64], around])
        self.feasibility, self.violation = self._risks(self.pool).T
        self.ceilings = self._acquisition(self.pool)

    def most_promising(self, untried: bool) -> tuple[np.ndarray, float] | None:
        """The run, and its expected improvement as a share of the resulting hypervolume. None if there is none.

        With `untried`, only a new category is eligible.
        """
        best, values = self._best_of_pool(self._eligible(self.pool, untried))
        if not values.any():
            return None
        for _ in range(_REFINEMENTS if self.space.listed is None else 0):
            near = self.space.near(np.repeat(best, _CHILDREN, axis=0), self.rng)
            near = near[self._eligible(near, untried)]
            best, values = _best(np.vstack([best, near]), np.append(values, self._acquisition(near)))
        expected = float(self._expected(best[:1])[0])
        return best[0], expected / (expected + float(self.improvement.front.mean()))

    def within_limits(self, candidates: np.ndarray) -> np.ndarray:
        """The candidates that are about as likely as any to meet the limits on targets."""
        is_open = self.taken.repeats(self.pool) == 0
        if not (self.space.spec.limits_on_targets and is_open.any()):
            return candidates
        pool, feasibility, violation = self.pool[is_open], self.feasibility[is_open], self.violation[is_open]
        safe = feasibility >= feasibility.max() / 2 if feasibility.any() else violation <= np.quantile(violation, 0.1)
        return pool[safe][: len(candidates)]

    def add(self, row: np.ndarray) -> None:
        self.improvement.add(self.improvement.volumes(*self.surrogate.expected_outcomes(row[None])))
        self.believer = self.believer.believing(row[None])

    def _eligible(self, raw: np.ndarray, untried: bool) -> np.ndarray:
        return self.taken.untried(raw) if untried else np.ones(len(raw), bool)

    def _best_of_pool(self, eligible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lazily (Minoux 1978): a run's worth falls as others are added, so most need not be scored again."""
        is_fresh = ~eligible
        while not is_fresh[(order := np.argsort(-self.ceilings * eligible, kind="stable"))[:_PARENTS]].all():
            stale = order[~is_fresh[order]][:_RESCORED]
            self.ceilings[stale], is_fresh[stale] = self._acquisition(self.pool[stale]), True
        return _best(self.pool, self.ceilings * eligible)

    def _expected(self, raw: np.ndarray) -> np.ndarray:
        improvement = self.improvement
        return in_blocks(
            lambda rows: improvement.expected(improvement.volumes(*self.believer.outcomes(rows))), raw, _BLOCK
        )

    def _risks(self, raw: np.ndarray) -> np.ndarray:
        """(rows, 2): the probability that the limits hold, and their mean violation, by what is measured alone."""

        def risks(rows: np.ndarray) -> np.ndarray:
            violation = self.surrogate.outcomes(rows)[1]
            return np.column_stack([(violation == 0).mean(axis=1), violation.mean(axis=1)])

        return in_blocks(risks, raw, _BLOCK) if self.space.spec.limits_on_targets else np.tile([1.0, 0], (len(raw), 1))

    def _acquisition(self, raw: np.ndarray) -> np.ndarray:
        """Expected improvement, penalised near other runs."""
        taken = self.taken
        apart = in_blocks(lambda rows: taken.distances(rows, taken.runs).min(axis=1), raw)
        spacing = np.minimum(apart / (_MIN_SPACING * np.sqrt(len(self.space.columns))), 1) ** 2
        eligible = (taken.repeats(raw) == 0) & (self._risks(raw)[:, 0] >= self.feasibility.max() / 2)
        return self._expected(raw) * spacing * eligible


def _best(raw: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    top = np.argsort(-values, kind="stable")[:_PARENTS]
    return raw[top], values[top]
