"""Levenberg-Marquardt for any model that can give its error and its normal equations.

The step is that of Hagan and Menhaj (1994). Unless it is fixed, the weight decay follows MacKay's evidence (1992) in
the Gauss-Newton form of Foresee and Hagan (1997).
"""

from contextlib import AbstractContextManager

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

from setpoint.models.base import DivergedError
from setpoint.models.trainers.base import LeastSquares
from setpoint.models.trainers.loop import Progress

_FIRST_DECAY, _LEAST_DECAY, _MOST_DECAY = 0.3, 1e-6, 10.0
_LEAST_DAMPING, _MOST_DAMPING = 1e-9, 1e12
# With more weights than rows, the evidence would estimate a noise of zero. This much squared error (of
# standardised targets) is therefore assumed on top of what is seen: it restrains 20 rows, and is lost among 2,000.
_PRIOR_SQUARED_ERROR = 0.2
_TOLERANCE = 1e-4  # a relative gain below this is no progress
_IDLE_STEPS = 3
_THREAD_POOLS = ThreadpoolController()  # finding them takes longer than a small fit


def one_blas_thread() -> AbstractContextManager:
    """On small matrices, more threads only fight over the cores, and their number would change the last bits."""
    return _THREAD_POOLS.limit(limits=1, user_api="blas")


def require_few_weights(weights: int, most: int) -> None:
    if weights > most:
        raise ValueError(
            f"trainer must be another, such as 'adam', for more than {most:,} weights (here {weights:,}), not 'lm'."
        )


class LevenbergMarquardt:
    """Minimises |r|² + decay |weights|². Hand `advance` to `run_epochs`; an epoch is one step."""

    def __init__(self, problem: LeastSquares, weights: np.ndarray, weight_decay: float | None = None) -> None:
        self.problem = problem
        self.weights = weights
        self.follows_evidence = weight_decay is None
        self.decay = _FIRST_DECAY if weight_decay is None else weight_decay
        self.damping = 0.1 * problem.residuals  # JᵀJ grows with the rows; cautious first steps saturate no unit
        self.loss = problem.loss(weights)
        self.idle_steps = 0

    def advance(self, allowed: int = 1) -> Progress:
        curvature, gradient = self.problem.normal_equations(self.weights)
        if not (np.isfinite(self.loss) and np.isfinite(curvature).all()):
            raise DivergedError("Training overflowed. Choose a smaller network, or another trainer.")
        if self.follows_evidence:
            self._update_decay(curvature)
        gain = self._step(curvature, gradient + self.decay * self.weights)
        self.idle_steps = self.idle_steps + 1 if gain < _TOLERANCE else 0
        validation_curve = [self.problem.validation_loss(self.weights)] if self.problem.validation_loss else []
        converged = gain == 0 or self.idle_steps >= _IDLE_STEPS
        return Progress(self.weights, np.array([self.loss]), np.array(validation_curve), converged)

    def _step(self, curvature: np.ndarray, gradient: np.ndarray) -> float:
        """Damp the step until it lowers the cost, and take it. Returns the relative gain: 0 if no step helps."""
        cost = self._cost(self.loss, self.weights)
        while self.damping < _MOST_DAMPING:
            if (factor := _cholesky(curvature, self.decay + self.damping)) is not None:
                trial = self.weights - lapack.dpotrs(factor, gradient, lower=True)[0]
                with np.errstate(over="ignore", invalid="ignore"):  # a step that overflows is only a bad step
                    loss = self.problem.loss(trial)
                    trial_cost = self._cost(loss, trial)
                if trial_cost < cost:
                    self.weights, self.loss = trial, loss
                    self.damping = max(self.damping / 3, _LEAST_DAMPING)
                    return 1 - trial_cost / cost
            self.damping *= 4
        return 0.0

    def _cost(self, loss: float, weights: np.ndarray) -> float:
        return self.problem.residuals * loss + self.decay * float(weights @ weights)

    def _update_decay(self, curvature: np.ndarray) -> None:
        """The decay is the noise's variance over the weights', each with its share of the degrees of freedom."""
        # The evidence holds at a minimum. Far from one, error not yet fitted would pass for noise and flatten the
        # model, so we count the damping as part of the prior and let the decay move only gradually.
        ridge = self.decay + self.damping
        if (factor := _cholesky(curvature, ridge)) is None:
            return
        inverse_factor = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        determined = len(self.weights) - ridge * np.einsum("ij,ij", inverse_factor, inverse_factor)
        noise = (self.loss * self.problem.residuals + _PRIOR_SQUARED_ERROR) / max(
            self.problem.residuals - determined, 1.0
        )
        wanted = noise * determined / max(float(self.weights @ self.weights), np.finfo(float).eps)
        gradual = np.clip(wanted, self.decay / 1.5, self.decay * 1.5)
        self.decay = float(np.clip(gradual, _LEAST_DECAY, _MOST_DECAY))


def _cholesky(matrix: np.ndarray, ridge: float) -> np.ndarray | None:
    """The lower factor of matrix + ridge I, or None where rounding leaves that not positive definite."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += ridge
    factor, failed = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)  # symmetric; LAPACK's order saves a copy
    return None if failed else factor
