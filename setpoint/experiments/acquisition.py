"""One scenario's next run, by expected hypervolume improvement, given all runs that are done or chosen.

Seen from the reference point, a front's hypervolume is the mean over all directions of how far the front reaches,
raised to the number of objectives (Deng and Zhang 2019). Each posterior sample has its own directions.
"""

from dataclasses import dataclass

import moocore
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from setpoint.common.arrays import evenly
from setpoint.experiments.observations import Observations
from setpoint.experiments.space import DesignSpace
from setpoint.experiments.surrogate import MOST_GP_ROWS, Surrogate

_DIRECTIONS, _SAMPLES_FOR_SCALE = 24, 16
_MOST_NEIGHBOURS = 1500
_GLOBAL, _AROUND_RUNS, _PARENTS, _CHILDREN, _REFINEMENTS = 512, 256, 6, 16, 3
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


class TakenSettings:
    """Two runs are the same if they agree in the decisions, the scenario and the fixed inputs."""

    def __init__(self, observations: Observations) -> None:
        spec = self.spec = observations.spec
        self.columns = [*spec.decision_columns, *spec.scenarios[0].columns, *spec.fixed]
        tried = spec.columns.raw(observations.tried)
        self.times = pd.Series(self._keys(tried)).value_counts()
        self.levels = {v.column: set(np.unique(tried[:, v.column])) for v in spec.variables if v.categorical}
        self.done, self.pending = (
            observations.raw[evenly(len(observations.raw), _MOST_NEIGHBOURS)],
            observations.pending,
        )
        self.added = np.empty(0, np.uint64)
        ends = np.vstack([self.done, *(scenario.row for scenario in spec.scenarios)])
        span = np.fmax.reduce(ends) - np.fmin.reduce(ends)
        span[spec.decision_columns] = spec.bounds[1] - spec.bounds[0]
        self.span = np.where(span > 0, span, 1.0)

    @property
    def runs(self) -> np.ndarray:
        return np.vstack([self.done, self.pending])

    def add(self, row: np.ndarray) -> None:
        self.pending, self.added = np.vstack([self.pending, row]), np.append(self.added, self._keys(row[None]))
        for column, seen in self.levels.items():
            seen.add(row[column])

    def repeats(self, raw: np.ndarray) -> np.ndarray:
        """How often each of these has been run or planned."""
        keys = self._keys(raw)
        return self.times.reindex(keys, fill_value=0).to_numpy() + (keys[:, None] == self.added).sum(axis=1)

    def untried(self, raw: np.ndarray) -> np.ndarray:
        """Whether each has a category that no run has had."""
        new = [~np.isin(raw[:, column], list(seen)) for column, seen in self.levels.items()]
        return np.any([np.zeros(len(raw), bool), *new], axis=0)

    def distances(self, a: np.ndarray, b: np.ndarray, columns: list[int] | None = None) -> np.ndarray:
        """City-block distances, in shares of the ranges. Another category counts as a whole range."""
        columns, text = self.columns if columns is None else columns, self.spec.columns.text_sources
        numbers, words = [c for c in columns if not text[c]], [c for c in columns if text[c]]
        scaled = (np.nan_to_num(rows[:, numbers] / self.span[numbers]) for rows in (a, b))
        total = cdist(*scaled, "cityblock") if numbers else np.zeros((len(a), len(b)))
        return sum((a[:, column, None] != b[:, column] for column in words), total)

    def _keys(self, raw: np.ndarray) -> np.ndarray:
        """Single precision, so that a run is still known after a trip through a spreadsheet."""
        settings = pd.DataFrame(raw[:, self.columns].astype(np.float32) + 0)
        return pd.util.hash_pandas_object(settings, index=False).to_numpy()


@dataclass(frozen=True)
class _Candidates:
    raw: np.ndarray
    volumes: np.ndarray
    feasibility: np.ndarray  # the probability that the limits hold
    violation: np.ndarray  # its mean over the posterior samples
    apart: np.ndarray  # from the nearest measured run

    def take(self, rows: np.ndarray) -> "_Candidates":
        return _Candidates(*(part[rows] for part in vars(self).values()))

    def __add__(self, other: "_Candidates") -> "_Candidates":
        return _Candidates(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def space_filling(candidates: np.ndarray, taken: TakenSettings) -> np.ndarray:
    """Of the candidates far from every run, the one that best evens out the design (kernel herding).

    The farthest alone would put every run in a corner.
    """
    apart, sharpness = taken.distances(candidates, taken.runs), 3 / np.sqrt(len(taken.spec.variables))
    wanted = np.exp(-sharpness * taken.distances(candidates, candidates[:_GLOBAL])).mean(axis=1)
    crowding = np.exp(-sharpness * apart).sum(axis=1) / (apart.shape[1] + 1)
    nearest = apart.min(axis=1, initial=len(taken.columns))
    return candidates[np.where(nearest >= 0.6 * nearest.max(), wanted - crowding, -np.inf).argmax()]


class AcquisitionSearch:
    """Greedy: each run is chosen for what it adds to the others in each posterior sample."""

    def __init__(
        self,
        space: DesignSpace,
        candidates: np.ndarray,
        surrogate: Surrogate,
        taken: TakenSettings,
        rng: np.random.Generator,
    ) -> None:
        self.space, self.surrogate, self.taken, self.rng = space, surrogate, taken, rng
        spread = candidates[:_GLOBAL]
        self.improvement = HypervolumeImprovement(*surrogate.outcomes(spread), rng)
        runs = np.vstack([taken.done[evenly(len(taken.done), MOST_GP_ROWS)], taken.pending])
        moved = space.moved_here(runs)
        volumes = self.improvement.volumes(*surrogate.outcomes(moved))
        self.improvement.add(volumes[surrogate.equivalent(runs, moved) & (space.input_violation(moved) == 0)])
        good = moved[np.argsort(-volumes.mean(axis=(1, 2)), kind="stable")[: _AROUND_RUNS // 8]]
        around = space.near(rng.choice(good, _AROUND_RUNS), rng)
        rest = candidates[_GLOBAL:]
        self.pool = self._evaluate(np.vstack([spread, rest[taken.untried(rest)][:64], around]))

    def most_promising(self, untried: bool) -> tuple[np.ndarray, float] | None:
        """The run, and its expected improvement as a share of the resulting hypervolume. None if there is none."""
        acquisition = self._acquisition(self.pool, untried)
        best = self.pool.take(top := np.argsort(-acquisition, kind="stable")[:_PARENTS])
        if not acquisition[top].any():
            return None
        for _ in range(_REFINEMENTS):
            best += self._evaluate(self.space.near(np.repeat(best.raw, _CHILDREN, axis=0), self.rng))
            best = best.take(np.argsort(-self._acquisition(best, untried), kind="stable")[:_PARENTS])
        expected = float(self.improvement.expected(best.volumes[:1])[0])
        return best.raw[0], expected / (expected + float(self.improvement.front.mean()))

    def within_limits(self, candidates: np.ndarray) -> np.ndarray:
        """The candidates that are about as likely as any to meet the limits on targets."""
        pool = self.pool.take(self.taken.repeats(self.pool.raw) == 0)
        if not (self.space.spec.limits_on_targets and len(pool.raw)):
            return candidates
        if pool.feasibility.any():
            return pool.raw[pool.feasibility >= pool.feasibility.max() / 2]
        return pool.raw[pool.violation <= np.quantile(pool.violation, 0.1)]

    def add(self, row: np.ndarray) -> None:
        self.improvement.add(self.improvement.volumes(*self.surrogate.outcomes(row[None])))

    def _evaluate(self, raw: np.ndarray) -> _Candidates:
        costs, violation = self.surrogate.outcomes(raw)
        apart = self.taken.distances(raw, self.taken.done).min(axis=1)
        volumes = self.improvement.volumes(costs, violation)
        return _Candidates(raw, volumes, (violation == 0).mean(axis=1), violation.mean(axis=1), apart)

    def _acquisition(self, pool: _Candidates, untried: bool) -> np.ndarray:
        """Expected improvement, penalised near other runs. With `untried`, only a new category is eligible."""
        taken = self.taken
        apart = np.minimum(pool.apart, taken.distances(pool.raw, taken.pending).min(axis=1, initial=np.inf))
        spacing = np.minimum(apart / (_MIN_SPACING * np.sqrt(len(self.space.columns))), 1) ** 2
        eligible = (taken.repeats(pool.raw) == 0) & (pool.feasibility >= self.pool.feasibility.max() / 2)
        if untried:
            eligible &= taken.untried(pool.raw)
        return self.improvement.expected(pool.volumes) * spacing * eligible
