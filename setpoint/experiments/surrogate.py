"""A Gaussian process for each target that an objective or a limit rests on, and samples from its posterior."""

import numpy as np
from scipy.special import stdtrit

from setpoint.common.arrays import evenly, in_blocks
from setpoint.decision.problem.variables import misfits
from setpoint.experiments.observations import Observations
from setpoint.models.gaussian_process import Posterior
from setpoint.predictor.encoding import Encoder

_POSTERIOR_SAMPLES = 128
MOST_GP_ROWS = 700
_CATEGORY_STEP = 2.0  # another category is as far off as the other end of a number's range


class Surrogate:
    """A posterior sample is one draw of every target's whole response surface."""

    def __init__(self, observations: Observations, candidates: np.ndarray, rng: np.random.Generator) -> None:
        spec = self.spec = observations.spec
        # The candidates count, so that the scale covers the bounds and a new category has a feature.
        both = np.vstack([observations.raw[evenly(len(observations.raw), MOST_GP_ROWS)], candidates])
        self.encoder = Encoder.fit(spec.columns.to_inputs(both), spec.columns.categorical)
        self.targets = {}
        for name in spec.targets_used():
            place = spec.targets.index(name)
            rows = _training_rows(observations, np.flatnonzero(np.isfinite(observations.y[:, place])), rng)
            x, y = self._features(observations.raw[rows]), observations.y[rows, place]
            self.targets[name] = _TargetProcess(x, y, spec.columns.limits(name), rng)

    def posterior_samples(self, raw: np.ndarray) -> np.ndarray:
        """(rows, samples, targets), without noise. NaN for a target that is not used."""
        y, x = np.full((len(raw), _POSTERIOR_SAMPLES, len(self.spec.targets)), np.nan), self._features(raw)
        for name, target in self.targets.items():
            y[:, :, self.spec.targets.index(name)] = target.in_units(target.paths(x))
        return y

    def outcomes(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objectives as costs (rows, samples, objectives), and how far the limits are broken (rows, samples)."""
        both = in_blocks(lambda rows: self._evaluate(rows, self.posterior_samples(rows)), raw, 128)
        return both[:, :, :-1], both[:, :, -1]

    def equivalent(self, raw: np.ndarray, moved: np.ndarray) -> np.ndarray:
        """Whether a measurement at each row also tells the targets at its `moved` row, to within the noise."""
        difference_std = (self.posterior_samples(raw) - self.posterior_samples(moved)).std(axis=1)
        places = {self.spec.targets.index(name): target for name, target in self.targets.items()}
        return np.all([difference_std[:, place] <= 1.5 * each.noise + 1e-12 for place, each in places.items()], axis=0)

    def feasibility(self, raw: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The probability that the limits on targets hold: for a reading, or with `on_average` for the mean."""
        y = self.posterior_samples(raw)
        for name, target in self.targets.items() if self.spec.section.limits == "on_readings" else ():
            place = self.spec.targets.index(name)
            y[:, :, place] = np.clip(y[:, :, place] + rng.normal(0, target.noise, y.shape[:2]), *target.possible)
        return (self._evaluate(raw, y)[:, :, -1] == 0).mean(axis=1)

    def intervals(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        """For each target, (rows, 3): what to expect, and the ends of a 90% interval."""
        return {name: target.interval(self._features(raw)) for name, target in self.targets.items()}

    def _evaluate(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        spec = self.spec
        values = spec.values(np.repeat(raw, _POSTERIOR_SAMPLES, axis=0), y.reshape(-1, y.shape[2]))
        costs = spec.scores(values) * spec.signs
        undefined = 1.0 * ~np.isfinite(costs).all(axis=1)
        violation = sum((spec.excess(text, values) for text in spec.limits_on_targets), undefined)
        table = np.column_stack([np.where(np.isfinite(costs), costs, 0), violation])
        return table.reshape(len(raw), _POSTERIOR_SAMPLES, table.shape[1])

    def _features(self, raw: np.ndarray) -> np.ndarray:
        x = self.encoder(self.spec.columns.to_inputs(raw))
        x[:, len(self.encoder.numeric) :] *= _CATEGORY_STEP
        return x


class _TargetProcess:
    def __init__(self, x: np.ndarray, y: np.ndarray, possible: tuple[float, float], rng: np.random.Generator) -> None:
        self.centre, self.spread, self.possible, self.rows = y.mean(), y.std(), possible, len(y)
        self.posterior = Posterior(x, (y - self.centre) / (self.spread or 1), rng)
        self.paths = self.posterior.paths(_POSTERIOR_SAMPLES // 2, rng)
        self.noise = self.spread * np.sqrt(self.posterior.noise)
        self.r2 = 1 - np.mean(self.posterior.held_out_errors**2) if self.spread else 0.0

    def in_units(self, values: np.ndarray) -> np.ndarray:
        return np.clip(self.centre + self.spread * values, *self.possible)

    def interval(self, x: np.ndarray) -> np.ndarray:
        mean, deviation = self.posterior.reading(x)
        # Student's t widens it: hyperparameters that were fitted to few rows make the posterior overconfident.
        half_width = stdtrit(max(self.rows // 2 - 1, 2), 0.95) * deviation
        return self.in_units(np.column_stack([mean, mean - half_width, mean + half_width]))


def _training_rows(observations: Observations, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of a long table: the best, those that best fit the bounds and fixed inputs, and an even sample."""
    if len(rows) <= MOST_GP_ROWS:
        return rows
    spec, shuffled = observations.spec, rng.permutation(rows)
    raw, y = observations.raw[shuffled], observations.y[shuffled]
    misfit = misfits(raw, spec.columns.text_sources, spec.fixed, spec.variables)
    alike = np.argsort(misfit, kind="stable")[: max(MOST_GP_ROWS // 2, (misfit == 0).sum())]
    costs = spec.scores(spec.values(raw[alike], y[alike])) * spec.signs
    best = alike[np.argsort(costs, axis=0, kind="stable")[: MOST_GP_ROWS // 20 // costs.shape[1]]]
    chosen = shuffled[np.union1d(best, alike[: MOST_GP_ROWS // 2])]
    rest = np.setdiff1d(rows, chosen)
    return np.union1d(chosen, rest[evenly(len(rest), MOST_GP_ROWS - len(chosen))])
