"""The loop that all trainers share: the budget, the history, early stopping and the best weights so far."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.models.base import DivergedError


@dataclass(frozen=True)
class Progress:
    """Some epochs of training."""

    weights: np.ndarray  # after the epoch that did best on the validation rows; without validation rows, after the last
    curve: np.ndarray  # mean squared error of the fitted rows, by epoch
    validation_curve: np.ndarray  # the same for the validation rows; empty if there are none
    converged: bool = False


def run_epochs(advance: Callable[[int], Progress], epochs: int, patience: int) -> Progress:
    """Train until the epochs are spent, the trainer converges, or the validation rows stop improving.

    `advance(n)` runs at least one epoch and at most n. It should return soon: Ctrl-C is heard only in between.
    """
    curves, validation_curves = [], []
    done, deadline, least = 0, epochs, np.inf
    allowed = min(epochs, patience)
    while allowed > 0:
        latest = advance(allowed)
        if not all(np.isfinite(part).all() for part in (latest.weights, latest.curve, latest.validation_curve)):
            raise DivergedError("Training overflowed. Lower learning_rate, or choose another trainer.")
        curves.append(latest.curve)
        validation_curves.append(latest.validation_curve)
        if not len(latest.validation_curve):
            weights = latest.weights
        elif latest.validation_curve.min() < least:
            weights, least = latest.weights, latest.validation_curve.min()
            deadline = min(epochs, done + int(latest.validation_curve.argmin()) + 1 + patience)
        done += len(latest.curve)
        allowed = 0 if latest.converged else deadline - done
    return Progress(weights, np.concatenate(curves), np.concatenate(validation_curves), latest.converged)
