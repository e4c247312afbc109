"""One target's response to the inputs, by the prediction-error method with a Box-Jenkins structure.

The target is the response plus a disturbance that nobody logged. Both are fitted to the error of the next reading, so
effects are learnt from moves, and stay right under drift and feedback (Forssell and Ljung, Automatica 35, 1999).
Paths, curves, and the breaks in the disturbance are revised in turn.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.effects import breaks
from setpoint.effects.evidence import Evidence, FittedRows, trailing_mean
from setpoint.effects.linear_fit import LinearFit
from setpoint.effects.paths import Link
from setpoint.effects.regression import TermPosterior, regress
from setpoint.effects.terms import Terms

_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 5
_SETTLED = 0.99  # the ratio of two rounds' variances
_OVERSHOT = 1.05  # the same for a Gauss-Newton step


@dataclass(frozen=True)
class Identified:
    evidence: Evidence
    links: list[Link]
    terms: Terms
    columns: np.ndarray  # (terms, rows of the record)
    readings: FittedRows
    posterior: TermPosterior
    design: np.ndarray  # the whitened terms and nuisance columns
    errors: np.ndarray  # the whitened target

    @property
    def coefficients(self) -> np.ndarray:
        return self.posterior.mean[: len(self.columns)]

    @cached_property
    def fitted(self) -> np.ndarray:
        return self.coefficients @ self.columns

    @cached_property
    def explained(self) -> np.ndarray:
        """With the linear trend."""
        return self.fitted + self.posterior.mean[len(self.columns)] * self.evidence.trend[0]

    @cached_property
    def variance(self) -> float:
        """Of the one-step errors."""
        return self.readings.noise_model(self.evidence, self.evidence.y - self.explained).variance


def identify(given: Evidence) -> Identified:
    evidence, linear, before = given, LinearFit.assumed(given).revised(), np.inf
    for turn in range(1, _MOST_ROUNDS + 1):
        linear = linear.revised()
        terms = Terms.of(
            linear.links, linear.gains()[0], given.u, given.decisions, None if given.is_static else given.earliest
        )
        columns = trailing_mean(terms.through(given.u), given.block)
        fit = _fit(evidence, linear.links, terms, columns, linear.readings, linear.residual)
        if turn == _MOST_ROUNDS or (turn >= _FEWEST_ROUNDS and fit.variance > _SETTLED * before):
            break
        evidence, before = given.with_bounds_imputed(fit.fitted), fit.variance
        if (readings := _without_breaks(evidence, fit)).differs_from(fit.readings):
            fit = _fit(evidence, fit.links, terms, columns, readings, evidence.y - fit.explained)
        bent = terms.of_kind("curve", "interaction") | np.array([term.path is None for term in terms.terms])
        straight = replace(evidence, y=evidence.y - fit.coefficients[bent] @ columns[bent])
        linear = LinearFit.of(straight, readings, fit.links, evidence.y - fit.explained)
    return fit


def _fit(
    evidence: Evidence, links: list[Link], terms: Terms, columns: np.ndarray, readings: FittedRows, residual: np.ndarray
) -> Identified:
    """One Gauss-Newton step from this residual. If it overshoots, the noise model is kept as it is."""
    rows, noise = readings.rows, readings.noise_model(evidence, residual)
    own, errors = noise.whiten(np.vstack([columns, evidence.trend])[:, rows]), noise.whiten(evidence.y[rows])
    for design in (np.vstack([own, noise.slopes(residual[rows])]), own):
        posterior = regress(terms, design, errors, noise.readings)
        fit = Identified(evidence, links, terms, columns, readings, posterior, design, errors)
        if fit.variance <= _OVERSHOT * noise.variance:
            break
    return fit


def _without_breaks(evidence: Evidence, fit: Identified) -> FittedRows:
    """The rows without spikes, and the jumps that the residual shows."""
    if evidence.is_static:
        return FittedRows.all_of(evidence)
    rows = evidence.values
    smooth = breaks.despiked(residual := (evidence.y - fit.fitted)[rows])
    modelled = fit.coefficients @ fit.terms.steady(evidence.u[:, rows])
    return FittedRows(rows[smooth == residual], rows[breaks.find_jumps(smooth, modelled)])
