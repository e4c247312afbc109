"""One scenario's next run, by expected hypervolume improvement, given all that are done or chosen.

Seen from the reference point, a front's hypervolume is the mean over all directions of how far the front reaches,
raised to the number of objectives (Deng and Zhang 2019). Each world has a few directions of its own.
"""

from dataclasses import dataclass

import moocore
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from setpoint.common.arrays import evenly
from setpoint.experiments.observations import Observations
from setpoint.experiments.space import DesignSpace
from setpoint.experiments.surrogate import MOST_ROWS, Surrogate

_DIRECTIONS, _WORLDS_FOR_SCALE = 24, 16
_MOST_NEIGHBOURS = 1500
_SPREAD, _AROUND_RUNS, _PARENTS, _CHILDREN, _REFINEMENTS = 512, 256, 6, 16, 3
_ELBOW_ROOM = 0.05  # of each range; a run that is closer to another is worth less


class HypervolumeImprovement:
    """Costs are (runs, worlds, objectives). `broken` is (runs, worlds), and a run counts only where it is 0."""

    def __init__(self, costs: np.ndarray, broken: np.ndarray, rng: np.random.Generator) -> None:
        """The runs given here set the scale: they should cover the space."""
        worlds, objectives = costs.shape[1:]
        ends = []
        for world in range(_WORLDS_FOR_SCALE):
            points = costs[broken[:, world] == broken[:, world].min(), world]
            front = points[moocore.is_nondominated(points)] if objectives > 1 else points.min(axis=0, keepdims=True)
            ends.append([front.min(axis=0), np.maximum(front.max(axis=0), np.median(costs[:, world], axis=0))])
        best, worst = np.median(ends, axis=0)
        self.span = np.where(worst > best, worst - best, np.maximum(costs.std(axis=(0, 1)), 1e-12))
        self.reference = worst + 0.1 * self.span
        directions = np.abs(rng.normal(size=(objectives, worlds, _DIRECTIONS if objectives > 1 else 1)))
        self.steps = (np.linalg.norm(directions, axis=0) / directions).astype(np.float32)
        self.front = np.zeros(directions.shape[1:], np.float32)

    def volumes(self, costs: np.ndarray, broken: np.ndarray) -> np.ndarray:
        """(runs, worlds, directions): what each run would cover on its own."""
        better = (np.clip((self.reference - costs) / self.span, 0, 10) * (broken == 0)[:, :, None]).astype(np.float32)
        reach = better[:, :, :1] * self.steps[0]
        for objective in range(1, len(self.steps)):
            np.minimum(reach, better[:, :, objective, None] * self.steps[objective], out=reach)
        return reach ** len(self.steps)

    def expected(self, volumes: np.ndarray) -> np.ndarray:
        return np.maximum(volumes - self.front, 0).mean(axis=(1, 2))

    def count(self, volumes: np.ndarray) -> None:
        """From now on, a run gains only what it adds to these."""
        self.front = np.maximum(self.front, volumes.max(axis=0, initial=0))


class TakenSettings:
    """Two runs are the same if they agree in the decisions, the scenario and the fixed inputs."""

    def __init__(self, observations: Observations) -> None:
        spec = self.spec = observations.spec
        self.given = [spec.columns.sources.index(name) for name in spec.scenarios[0].given]
        self.columns = [*(variable.column for variable in spec.variables), *self.given, *spec.fixed]
        tried = spec.columns.raw(observations.tried)
        self.times = pd.Series(self._keys(tried)).value_counts()
        self.levels = {v.column: set(np.unique(tried[:, v.column])) for v in spec.variables if v.categorical}
        self.done, self.open = observations.raw[evenly(len(observations.raw), _MOST_NEIGHBOURS)], observations.pending
        self.added = np.empty(0, np.uint64)
        ends = np.vstack([self.done, *(scenario.row for scenario in spec.scenarios)])
        span = np.fmax.reduce(ends) - np.fmin.reduce(ends)
        for variable in spec.variables:
            span[variable.column] = variable.high - variable.low
        self.span = np.where(span > 0, span, 1.0)

    @property
    def runs(self) -> np.ndarray:
        return np.vstack([self.done, self.open])

    def add(self, row: np.ndarray) -> None:
        self.open, self.added = np.vstack([self.open, row]), np.append(self.added, self._keys(row[None]))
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
        """The sum of the differences, as shares of the ranges. Another category counts as a whole range."""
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
    chance: np.ndarray  # that the limits hold
    broken: np.ndarray  # by how much they are missed, on average
    apart: np.ndarray  # from the nearest measured run

    def taking(self, rows: np.ndarray) -> "_Candidates":
        return _Candidates(*(part[rows] for part in vars(self).values()))

    def __add__(self, other: "_Candidates") -> "_Candidates":
        return _Candidates(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def emptiest(candidates: np.ndarray, ledger: TakenSettings) -> np.ndarray:
    """Of the candidates far from every run, the one that best evens out the design (kernel herding).

    The farthest alone would put every run in a corner.
    """
    apart, sharpness = ledger.distances(candidates, ledger.runs), 3 / np.sqrt(len(ledger.spec.variables))
    wanted = np.exp(-sharpness * ledger.distances(candidates, candidates[:_SPREAD])).mean(axis=1)
    crowding = np.exp(-sharpness * apart).sum(axis=1) / (apart.shape[1] + 1)
    nearest = apart.min(axis=1, initial=len(ledger.columns))
    return candidates[np.where(nearest >= 0.6 * nearest.max(), wanted - crowding, -np.inf).argmax()]


class AcquisitionSearch:
    """Greedy: each run is chosen for what it adds to the others, world by world."""

    def __init__(
        self,
        space: DesignSpace,
        fresh: np.ndarray,
        surrogate: Surrogate,
        ledger: TakenSettings,
        rng: np.random.Generator,
    ) -> None:
        self.space, self.surrogate, self.ledger, self.rng = space, surrogate, ledger, rng
        spread = fresh[:_SPREAD]
        self.gain = HypervolumeImprovement(*surrogate.outcomes(spread), rng)
        runs = np.vstack([ledger.done[evenly(len(ledger.done), MOST_ROWS)], ledger.open])
        moved = space.moved_here(runs)
        volumes = self.gain.volumes(*surrogate.outcomes(moved))
        self.gain.count(volumes[surrogate.stand_ins(runs, moved) & (space.broken_rules(moved) == 0)])
        good = moved[np.argsort(-volumes.mean(axis=(1, 2)), kind="stable")[: _AROUND_RUNS // 8]]
        around = space.near(rng.choice(good, _AROUND_RUNS), rng)
        self.pool = self._judged(np.vstack([spread, fresh[_SPREAD:][ledger.untried(fresh[_SPREAD:])][:64], around]))

    def most_promising(self, untried: bool) -> tuple[np.ndarray, float] | None:
        """The run, and its expected gain as a share of the hypervolume that results. None if nothing gains."""
        worth = self._worth(self.pool, untried)
        best = self.pool.taking(top := np.argsort(-worth, kind="stable")[:_PARENTS])
        if not worth[top].any():
            return None
        for _ in range(_REFINEMENTS):
            best += self._judged(self.space.near(np.repeat(best.raw, _CHILDREN, axis=0), self.rng))
            best = best.taking(np.argsort(-self._worth(best, untried), kind="stable")[:_PARENTS])
        gain = float(self.gain.expected(best.volumes[:1])[0])
        return best.raw[0], gain / (gain + float(self.gain.front.mean()))

    def within_limits(self, fresh: np.ndarray) -> np.ndarray:
        """The candidates that are about as likely as any to meet the limits on targets."""
        pool = self.pool.taking(self.ledger.repeats(self.pool.raw) == 0)
        if not (self.surrogate.limits and len(pool.raw)):
            return fresh
        if pool.chance.any():
            return pool.raw[pool.chance >= pool.chance.max() / 2]
        return pool.raw[pool.broken <= np.quantile(pool.broken, 0.1)]

    def count(self, row: np.ndarray) -> None:
        self.gain.count(self.gain.volumes(*self.surrogate.outcomes(row[None])))

    def _judged(self, raw: np.ndarray) -> _Candidates:
        costs, broken = self.surrogate.outcomes(raw)
        apart = self.ledger.distances(raw, self.ledger.done).min(axis=1)
        return _Candidates(
            raw, self.gain.volumes(costs, broken), (broken == 0).mean(axis=1), broken.mean(axis=1), apart
        )

    def _worth(self, pool: _Candidates, untried: bool) -> np.ndarray:
        ledger = self.ledger
        apart = np.minimum(pool.apart, ledger.distances(pool.raw, ledger.open).min(axis=1, initial=np.inf))
        variety = np.minimum(apart / (_ELBOW_ROOM * np.sqrt(len(self.space.columns))), 1) ** 2
        eligible = (ledger.repeats(pool.raw) == 0) & (pool.chance >= self.pool.chance.max() / 2)
        return self.gain.expected(pool.volumes) * variety * eligible * (ledger.untried(pool.raw) if untried else 1)
