"""Effects from the blocks' means, by generalised least squares.

Beside the effects, the means hold a trend, a random walk and independent noise. How much of it is the walk is unknown,
so the answer is averaged over that, by each share's restricted likelihood: a mixture of t distributions.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import brentq

_WALKS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)  # its variance over one block, beside that of the noise
_FEWEST_DEGREES = 2


@dataclass(frozen=True)
class Contrast:
    weights: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    freedom: int

    @classmethod
    def of(
        cls, values: np.ndarray, doses: np.ndarray, times: np.ndarray, readings: np.ndarray, wanted: np.ndarray
    ) -> "Contrast | None":
        """The effect of `wanted` doses. `times` count blocks. None if the blocks cannot tell it."""
        known = np.isfinite(values)
        if not known.any():
            return None
        values, times, readings = values[known], times[known] - times[known].min(), readings[known]
        design = np.column_stack([np.ones(len(values)), times / max(times.max(), 1), doses[known]])
        left, singular, right = np.linalg.svd(design, full_matrices=False)
        rank, wanted = int((singular > 0.02 * singular[0]).sum()), np.r_[0, 0, wanted]
        along, freedom = right[:rank] @ wanted, len(values) - rank
        if freedom < _FEWEST_DEGREES or not np.linalg.norm(along) > 0.98 * np.linalg.norm(wanted):
            return None
        noise, walk = np.diag(np.median(readings) / readings), np.minimum.outer(times, times)
        centred = values - values.mean()
        fits = [_fit(centred, left[:, :rank], along / singular[:rank], noise + each * walk) for each in _WALKS]
        likelihoods, means, scales = np.array(fits).T
        weights = np.exp(likelihoods - likelihoods.max())
        return cls(weights / weights.sum(), means, scales + 1e-9 * np.abs(values).max() + 1e-300, freedom)

    @property
    def mean(self) -> float:
        return float(self.weights @ self.means)

    def chance_below(self, value: float) -> float:
        return float(self.weights @ stats.t.cdf((value - self.means) / self.scales, self.freedom))

    def quantile(self, share: float) -> float:
        ends = self.means + self.scales * stats.t.ppf(share, self.freedom)
        room = self.scales.max()
        return brentq(lambda at: self.chance_below(at) - share, ends.min() - room, ends.max() + room, xtol=1e-4 * room)


def _fit(values: np.ndarray, design: np.ndarray, wanted: np.ndarray, covariance: np.ndarray) -> tuple[float, ...]:
    """The restricted log likelihood, the contrast and its standard error."""
    root = cholesky(covariance, lower=True)
    x, y = (solve_triangular(root, each, lower=True) for each in (design, values))
    gram, freedom = x.T @ x, len(y) - x.shape[1]
    coefficients = np.linalg.solve(gram, x.T @ y)
    variance = np.sum((y - x @ coefficients) ** 2) / freedom + 1e-300
    likelihood = -np.log(root.diagonal()).sum() - (np.linalg.slogdet(gram)[1] + freedom * np.log(variance)) / 2
    return likelihood, wanted @ coefficients, np.sqrt(variance * wanted @ np.linalg.solve(gram, wanted))
