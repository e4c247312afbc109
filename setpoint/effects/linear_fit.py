"""The linear part of a response: each input's paths and gains, fitted together with the noise model."""

from dataclasses import dataclass

import numpy as np

from setpoint.effects.evidence import Evidence, FittedRows, trailing_mean
from setpoint.effects.paths import Link, Path, PathSearch

_MOST_STEPS, _CONVERGED = 8, 0.998  # of Gauss-Newton; the ratio of two steps' variances
_MOST_PATHS, _MOST_PATHS_OF_A_CONDITION = 3, 2


@dataclass(frozen=True)
class LinearFit:
    """Signal i of a link is input i, and signal `len(u)` + i its square."""

    evidence: Evidence  # less whatever curves are known
    readings: FittedRows
    links: list[Link]
    residual: np.ndarray  # in every row of the record
    coefficients: np.ndarray  # of the links
    covariance: np.ndarray

    @classmethod
    def of(
        cls, evidence: Evidence, readings: FittedRows, links: list[Link], residual: np.ndarray | None = None
    ) -> "LinearFit":
        """Each step is Gauss-Newton's on gains and noise together, or that on the gains alone where it does better."""
        rows, signals, residual = readings.rows, _signals(evidence), evidence.y if residual is None else residual
        columns = np.vstack([*(link.path(signals[link.signal]) for link in links), evidence.trend])
        noise, own = readings.noise_model(evidence, residual), slice(len(columns))
        for _ in range(_MOST_STEPS):
            design = np.vstack([noise.whiten(columns[:, rows]), noise.slopes(residual[rows])])
            gram, moments, before = design @ design.T, design @ noise.whiten(evidence.y[rows]), noise.variance
            gram += np.diag(1e-8 * gram.diagonal() + 0.01 * before + 1e-12)
            for solved in (slice(None), own):
                coefficients = np.linalg.solve(gram[solved, solved], moments[solved])[own]
                noise = readings.noise_model(evidence, residual := evidence.y - coefficients @ columns)
                if noise.variance <= before / _CONVERGED:
                    break
            if _CONVERGED * before < noise.variance < before / _CONVERGED:
                break
        covariance = noise.variance * np.linalg.inv(gram)[: len(links), : len(links)]
        return cls(evidence, readings, links, residual, coefficients[:-1], covariance)

    @classmethod
    def assumed(cls, evidence: Evidence) -> "LinearFit":
        """Every input acts as soon as it may."""
        links = [Link(place, Path(evidence.least_dead_time(place))) for place in range(len(evidence.u))]
        return cls.of(evidence, FittedRows.all_of(evidence), links)

    def gains(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each input, and their standard errors."""
        sums = np.arange(len(self.evidence.u))[:, None] == [link.signal for link in self.links]
        return sums @ self.coefficients, np.sqrt(np.diagonal(sums @ self.covariance @ sums.T))

    def revised(self, only: int | None = None) -> "LinearFit":
        """After one sweep of the search over all signals, or a whole search for `only` one."""
        evidence, rows, links, signals = self.evidence, self.readings.rows, self.links, _signals(self.evidence)
        noise = self.readings.noise_model(evidence, self.residual)
        nuisance = np.vstack([noise.whiten(evidence.trend[:, rows]), noise.slopes(self.residual[rows])])
        search = PathSearch(signals, rows, noise, noise.whiten(evidence.y[rows]), nuisance, evidence.is_static)
        for signal in range(len(signals)) if only is None else [only] * _MOST_PATHS:
            place = signal % len(evidence.u)
            most = 1 if signal != place else _MOST_PATHS if evidence.decisions[place] else _MOST_PATHS_OF_A_CONDITION
            links = search.revise(links, signal, evidence.least_dead_time(place), most)
            if signal == place and all(link.signal != signal for link in links):
                links.append(Link(signal, Path(evidence.least_dead_time(place))))
        return LinearFit.of(evidence, self.readings, links, self.residual)


def _signals(evidence: Evidence) -> np.ndarray:
    return trailing_mean(np.vstack([evidence.u, evidence.u**2]), evidence.block)
