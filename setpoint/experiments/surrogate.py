"""A Gaussian process for each target that an objective or a limit rests on, and samples from its posterior."""

from copy import copy

import numpy as np
from scipy.special import ndtri, stdtrit
from scipy.stats import qmc

from setpoint.common.arrays import evenly
from setpoint.decision.problem.variables import misfits
from setpoint.experiments.features import Features
from setpoint.experiments.observations import Observations
from setpoint.experiments.posterior import Posterior, most_probable_kernel

_SAMPLES = 64  # for one target; several get twice as many
MOST_GP_ROWS = 700
_EXPLORATION = 1.2  # widens the samples of a run's worth: hyperparameters that are taken as known make it too sure


class Surrogate:
    """All runs share one set of standard normal draws, so chance does not favour one run over another."""

    def __init__(self, observations: Observations, candidates: np.ndarray, rng: np.random.Generator) -> None:
        spec = self.spec = observations.spec
        both = np.vstack([observations.raw[evenly(len(observations.raw), MOST_GP_ROWS)], candidates])
        self.features = Features(spec, both, observations.descriptors)
        self.targets = {}
        for name in spec.targets_used():
            place = spec.targets.index(name)
            rows = _training_rows(observations, np.flatnonzero(np.isfinite(observations.y[:, place])), rng)
            x, y = self.features(observations.raw[rows]), observations.y[rows, place]
            self.targets[name] = _TargetProcess(self.features, x, y, spec.columns.limits(name), rng)
        samples = _SAMPLES * min(len(self.targets), 2)
        strata = np.floor(qmc.Sobol(len(self.targets), rng=rng).random(samples) * samples)
        self.draws = dict(zip(self.targets, ndtri((strata.T + 0.5) / samples), strict=True))

    def believing(self, raw: np.ndarray) -> "Surrogate":
        """With these runs taken to give what is expected of them (the kriging believer of Ginsbourger et al. 2010)."""
        believer, x = copy(self), self.features(raw)
        believer.targets = {name: copy(target) for name, target in self.targets.items()}
        for target in believer.targets.values():
            target.posterior = target.posterior.believing(x)
        return believer

    def outcomes(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objectives as costs (rows, samples, objectives), and how far the limits are broken (rows, samples)."""
        return self._evaluate(raw, {name: _EXPLORATION * draws for name, draws in self.draws.items()})

    def expected_outcomes(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for the posterior mean, as one sample."""
        return self._evaluate(raw, dict.fromkeys(self.targets, np.zeros(1)))

    def equivalent(self, raw: np.ndarray, moved: np.ndarray) -> np.ndarray:
        """Whether a measurement at each row also tells the targets at its `moved` row, to within the noise."""
        a, b = self.features(raw), self.features(moved)
        posteriors = (target.posterior for target in self.targets.values())
        return np.all([each.difference(a, b) <= 1.5**2 * each.kernel.noise for each in posteriors], axis=0)

    def feasibility(self, raw: np.ndarray) -> np.ndarray:
        """The probability that the limits on targets hold: for a reading, or with `on_average` for the mean."""
        return (self._evaluate(raw, self.draws, self.spec.section.limits == "on_readings")[1] == 0).mean(axis=1)

    def intervals(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        """For each target, (rows, 3): what to expect, and the ends of a 90% interval."""
        return {name: target.interval(self.features(raw)) for name, target in self.targets.items()}

    def _evaluate(
        self, raw: np.ndarray, draws: dict[str, np.ndarray], noisy: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        spec, x, samples = self.spec, self.features(raw), len(next(iter(draws.values())))
        y = np.full((len(raw) * samples, len(spec.targets)), np.nan)
        for name, target in self.targets.items():
            y[:, spec.targets.index(name)] = target.quantiles(x, draws[name], noisy).ravel()
        values = spec.values(np.repeat(raw, samples, axis=0), y)
        costs = spec.scores(values) * spec.signs
        is_defined = np.isfinite(costs)
        violation = sum((spec.excess(text, values) for text in spec.limits_on_targets), 1.0 * ~is_defined.all(axis=1))
        shape = (len(raw), samples)
        return np.where(is_defined, costs, 0).reshape(*shape, len(spec.signs)), violation.reshape(shape)


class _TargetProcess:
    def __init__(
        self, features: Features, x: np.ndarray, y: np.ndarray, possible: tuple[float, float], rng: np.random.Generator
    ) -> None:
        self.centre, self.spread, self.possible, self.rows = y.mean(), y.std(), possible, len(y)
        standard = (y - self.centre) / (self.spread or 1)
        self.posterior = Posterior.of(most_probable_kernel(features, x, standard, rng), x, standard)
        self.r2 = 1 - np.mean(self.posterior.held_out_errors**2) if self.spread else 0.0

    def quantiles(self, x: np.ndarray, scores: np.ndarray, noisy: bool) -> np.ndarray:
        """(rows, scores): so many standard deviations from the mean, in the target's units."""
        mean, variance = self.posterior.predict(x)
        deviation = self.spread * np.sqrt(variance + noisy * self.posterior.kernel.noise)
        return np.clip((self.centre + self.spread * mean)[:, None] + deviation[:, None] * scores, *self.possible)

    def interval(self, x: np.ndarray) -> np.ndarray:
        # Student's t widens it: hyperparameters that were fitted to few rows make the posterior overconfident.
        return self.quantiles(x, _EXPLORATION * stdtrit(max(self.rows // 2 - 1, 2), 0.95) * np.array([0, -1, 1]), True)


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
