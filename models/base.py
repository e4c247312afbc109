"""What every kind of model is: its settings and a `learn`, from `Samples` to `Learned`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from setpoint.common.storage import stored
from setpoint.models.settings import Settings
from setpoint.predictor.cores.protocol import Core

C = TypeVar("C", bound=Core | None, covariant=True)
TREND_REACH = 1.0
_FEWEST_FOR_EARLY_STOPPING = 100  # below this, validation rows are too few to tell when to stop, and too dear to spare


@dataclass(frozen=True)
class Samples:
    """Prepared rows: scaled to about unit spread, with categories spread over 0/1 columns."""

    x: np.ndarray  # (rows, features), finite
    y: np.ndarray  # (rows, targets); NaN where a target was not measured, which adds nothing to any loss
    validation: np.ndarray  # (rows,) True where a row is not fitted and only tells when to stop; may be all False
    starts: np.ndarray  # (rows,) True where a row does not follow the one before; only dynamic models read it
    blocks: np.ndarray | None = None  # (rows,) labels that keep times and groups together, for a model's own validation
    groups: np.ndarray | None = None  # (rows,) whole numbers from 0, where the study declares groups
    times: np.ndarray | None = None  # (rows,) each one's place in the table, where neighbouring rows are alike

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        return Samples(**{name: None if values is None else values[rows] for name, values in vars(self).items()})  # type: ignore[arg-type]


@stored
@dataclass(frozen=True)
class Learned(Generic[C]):
    core: C
    curve: np.ndarray = field(default_factory=lambda: np.empty(0))  # mean squared error of the fitted rows, by epoch
    validation_curve: np.ndarray = field(default_factory=lambda: np.empty(0))  # the same for the validation rows
    found: dict[str, Any] = field(default_factory=dict)  # what it settled on by itself, such as nodes or lags


class DivergedError(ArithmeticError):
    """Training overflowed. The settings are at fault, not the data."""


class Learner(Settings):
    """A kind of model. A subclass declares its settings as fields, and supplies `learn`; the rest is optional."""

    recurrent: ClassVar[bool] = False  # it has a state, so it is given every row in order, measured or not
    needs_warm_up: ClassVar[bool] = False  # its state is unknown after a gap, so the next rows' targets are not fitted
    reach: ClassVar[float] = 0.0  # in training ranges: how far beyond them it is believed, before values level off
    random_space: ClassVar[dict[str, list[Any]]] = {}  # what a random search draws from if the study names nothing

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned[Core]:
        raise NotImplementedError

    @property
    def stops_early(self) -> bool:
        return False

    @property
    def uses_population(self) -> bool:
        """Whether a population method trains it."""
        return False

    def takes_validation_rows(self, rows: int) -> bool:
        return self.stops_early and rows >= _FEWEST_FOR_EARLY_STOPPING

    def for_study(self) -> Self:
        """Override it if settings depend on each other: to refuse a pair with ValueError, or let one imply another."""
        return self
