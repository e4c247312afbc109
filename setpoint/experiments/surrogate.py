"""A Gaussian process for each target that the question rests on, and many processes that would fit the data."""

import numpy as np
from scipy.special import stdtrit

from setpoint.common.arrays import evenly, in_blocks
from setpoint.decision.problem.variables import misfits
from setpoint.experiments.observations import Observations
from setpoint.models.gaussian_process import Posterior
from setpoint.predictor.encoding import Encoder

WORLDS = 128
MOST_ROWS = 700
_CATEGORY_STEP = 2.0  # another category is as far off as the other end of a number's range


class Surrogate:
    """A *world* is one draw of every target's whole response."""

    def __init__(self, observations: Observations, candidates: np.ndarray, rng: np.random.Generator) -> None:
        spec = self.spec = observations.spec
        self.limits = [text for text in spec.section.constraints if spec.targets_used([text])]
        # The candidates count, so that the scale covers the bounds and a new category has a feature.
        both = np.vstack([observations.raw[evenly(len(observations.raw), MOST_ROWS)], candidates])
        self.encoder = Encoder.fit(spec.columns.to_inputs(both), spec.columns.categorical)
        self.targets = {}
        for name in spec.targets_used():
            place = spec.targets.index(name)
            rows = _telling_rows(observations, np.flatnonzero(np.isfinite(observations.y[:, place])), rng)
            x, y = self._features(observations.raw[rows]), observations.y[rows, place]
            self.targets[name] = _Target(x, y, spec.columns.limits(name), rng)

    def worlds(self, raw: np.ndarray) -> np.ndarray:
        """(rows, worlds, targets), without noise. NaN for a target that is not used."""
        y, x = np.full((len(raw), WORLDS, len(self.spec.targets)), np.nan), self._features(raw)
        for name, target in self.targets.items():
            y[:, :, self.spec.targets.index(name)] = target.in_units(target.paths(x))
        return y

    def outcomes(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objectives as costs (rows, worlds, objectives), and how far the limits are broken (rows, worlds)."""
        both = in_blocks(lambda rows: self._judged(rows, self.worlds(rows)), raw, 128)
        return both[:, :, :-1], both[:, :, -1]

    def stand_ins(self, raw: np.ndarray, moved: np.ndarray) -> np.ndarray:
        """Whether measuring a row settles its moved twin too, to within the noise."""
        doubt = (self.worlds(raw) - self.worlds(moved)).std(axis=1)
        places = {self.spec.targets.index(name): target for name, target in self.targets.items()}
        return np.all([doubt[:, place] <= 1.5 * target.noise + 1e-12 for place, target in places.items()], axis=0)

    def chance(self, raw: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """That the limits on targets hold: for a reading, unless the study asks only for the average."""
        y = self.worlds(raw)
        for name, target in self.targets.items() if self.spec.section.limits == "on_readings" else ():
            place = self.spec.targets.index(name)
            y[:, :, place] = np.clip(y[:, :, place] + rng.normal(0, target.noise, y.shape[:2]), *target.possible)
        return (self._judged(raw, y)[:, :, -1] == 0).mean(axis=1)

    def readings(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        """For each target, (rows, 3): what to expect, and the ends of a 90% interval."""
        return {name: target.reading(self._features(raw)) for name, target in self.targets.items()}

    def _judged(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        spec = self.spec
        values = spec.values(np.repeat(raw, WORLDS, axis=0), y.reshape(-1, y.shape[2]))
        costs = spec.scores(values) * spec.signs
        undefined = 1.0 * ~np.isfinite(costs).all(axis=1)
        broken = sum((spec.excess(text, values) for text in self.limits), undefined)
        table = np.column_stack([np.where(np.isfinite(costs), costs, 0), broken])
        return table.reshape(len(raw), WORLDS, table.shape[1])

    def _features(self, raw: np.ndarray) -> np.ndarray:
        x = self.encoder(self.spec.columns.to_inputs(raw))
        x[:, len(self.encoder.numeric) :] *= _CATEGORY_STEP
        return x


class _Target:
    def __init__(self, x: np.ndarray, y: np.ndarray, possible: tuple[float, float], rng: np.random.Generator) -> None:
        self.centre, self.spread, self.possible, self.rows = y.mean(), y.std(), possible, len(y)
        self.posterior = Posterior(x, (y - self.centre) / (self.spread or 1), rng)
        self.paths = self.posterior.paths(WORLDS // 2, rng)
        self.noise = self.spread * np.sqrt(self.posterior.noise)
        self.r2 = 1 - np.mean(self.posterior.held_out_errors**2) if self.spread else 0.0

    def in_units(self, values: np.ndarray) -> np.ndarray:
        return np.clip(self.centre + self.spread * values, *self.possible)

    def reading(self, x: np.ndarray) -> np.ndarray:
        mean, deviation = self.posterior.reading(x)
        # The settings were tuned on these same rows, which a few rows flatter.
        reach = stdtrit(max(self.rows // 2 - 1, 2), 0.95) * deviation
        return self.in_units(np.column_stack([mean, mean - reach, mean + reach]))


def _telling_rows(observations: Observations, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of a long table: the best rows, those most like the question, and an even sample of the rest."""
    if len(rows) <= MOST_ROWS:
        return rows
    spec, shuffled = observations.spec, rng.permutation(rows)
    raw, y = observations.raw[shuffled], observations.y[shuffled]
    misfit = misfits(raw, spec.columns.text_sources, spec.fixed, spec.variables)
    alike = np.argsort(misfit, kind="stable")[: max(MOST_ROWS // 2, (misfit == 0).sum())]
    costs = spec.scores(spec.values(raw[alike], y[alike])) * spec.signs
    best = alike[np.argsort(costs, axis=0, kind="stable")[: MOST_ROWS // 20 // costs.shape[1]]]
    chosen = shuffled[np.union1d(best, alike[: MOST_ROWS // 2])]
    rest = np.setdiff1d(rows, chosen)
    return np.union1d(chosen, rest[evenly(len(rest), MOST_ROWS - len(chosen))])
