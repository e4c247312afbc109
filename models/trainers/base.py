"""What a trainer is, and what it may ask of the network that it trains."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from pydantic import Field

from setpoint.models.settings import FactorLevels, Settings
from setpoint.models.trainers.loop import Progress

ADAM_BETA_2, ADAM_EPSILON = 0.999, 1e-8  # Kingma and Ba (2015)


@dataclass(frozen=True)
class LeastSquares:
    """With residuals r = predicted - measured, and their Jacobian J by the weights."""

    loss: Callable[[np.ndarray], float]  # weights -> mean of r²
    normal_equations: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # weights -> JᵀJ, Jᵀr
    residuals: int  # the length of r
    validation_loss: Callable[[np.ndarray], float] | None = None


@dataclass(frozen=True)
class Landscape:
    """The loss without its derivatives, for many weight vectors at once."""

    draw: Callable[[np.random.Generator], np.ndarray]  # -> starting weights
    # (population, ceilings) -> each one's mean squared error, or inf once that is sure to pass its ceiling
    losses: Callable[[np.ndarray, np.ndarray], np.ndarray]
    validation_loss: Callable[[np.ndarray], float] | None
    finish: Callable[[np.ndarray], Progress]  # local training from the given weights
    solve_output: Callable[[np.ndarray], np.ndarray] | None = None  # population -> the same with the best output layers
    work: int = 1  # rows x weights, where that is to limit the generations


class TrainingProblem(Protocol):
    """A network with its rows. A trainer works on its `least_squares` or its `landscape`.

    Gradient descent and Levenberg-Marquardt are compiled or tuned for each network, so the network runs those itself.
    """

    def least_squares(self) -> tuple[LeastSquares, np.ndarray]:
        """With the weights to start from."""

    def landscape(self, refine: bool) -> Landscape:
        """With `refine`, on a sample of the rows."""

    def gradient_descent(self, settings: "GradientDescent") -> Progress: ...

    def levenberg_marquardt(self, settings: "Trainer") -> Progress: ...

    def is_small(self) -> bool:
        """Whether a step of Levenberg-Marquardt is cheap."""


class Trainer(Settings):
    """A subclass declares its own settings as fields, and supplies `train`."""

    epochs: int | None = Field(None, gt=0)
    """The most passes over the rows; for `lm`, steps; for a population trainer, generations."""
    weight_decay: float | None = Field(None, ge=0)
    """Times the sum of squared weights, it is added to the sum of squared standardised errors."""
    early_stopping: bool = True
    """Set validation rows aside, and keep the model that predicts them best."""
    patience: int | None = Field(None, gt=0)
    """Epochs without a gain on the validation rows before training stops."""

    def train(self, problem: TrainingProblem, rng: np.random.Generator) -> Progress:
        raise NotImplementedError

    def factorial_levels(self) -> dict[str, FactorLevels]:
        return {"epochs": FactorLevels(20, 180)}


class GradientSettings(Trainer):
    batch_size: int = Field(32, gt=0)
    """Rows in each step of gradient descent; for a NARX, successive measurements."""
    learning_rate: float | None = Field(None, gt=0)
    """Constant if given; otherwise it starts high and falls to zero over the epochs."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """For Adam and Nadam, their β1."""


class GradientDescent(GradientSettings):
    rule: ClassVar[str]  # one of `RULES` in kernels/descent.py
    usual_rates: ClassVar[FactorLevels] = FactorLevels(0.001, 0.01)

    def train(self, problem: TrainingProblem, rng: np.random.Generator) -> Progress:
        return problem.gradient_descent(self)

    def factorial_levels(self) -> dict[str, FactorLevels]:
        momentum = FactorLevels(0.5, 0.9, log=False)
        return {"epochs": FactorLevels(100, 900), "learning_rate": self.usual_rates, "momentum": momentum}

    def decay_for(self, rows: int) -> float:
        """By default it falls with the rows, since a short table overfits most."""
        return 4 / rows if self.weight_decay is None else self.weight_decay

    def patience_for(self, epochs: int) -> int:
        return self.patience or max(20, epochs // 3)
