"""What a model's core must offer. A core is the trained part of a member: it maps scaled features to scaled targets.

It is a frozen `@stored` dataclass, listed in `storage.CLASSES`, and need not inherit from anything here.
The ONNX export traces `predict`, `step` and `steady`, so write them as plain array code: see `common/tracing.py`.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

if TYPE_CHECKING:
    from setpoint.predictor.step import Step  # it imports pandas, which checking a study does without


class Core(Protocol):
    def predict(self, x: np.ndarray, /) -> np.ndarray:
        """From (rows, features) to (rows, targets)."""


class SteppingCores(Protocol):
    def step(self, x: np.ndarray, step: "Step", /) -> np.ndarray:
        """One row of each core's free run, as (cores, 1, targets), with their states in slots of `step`."""


@runtime_checkable
class RecurrentCore(Core, Protocol):
    """A core with a state of its own, so that each row's prediction depends on the rows before."""

    def blocks(self, x: np.ndarray, starts: np.ndarray, /) -> Iterator[np.ndarray]:
        """A free run, cut as `arrays.slices` cuts it. At each row marked in `starts`, it begins at a steady state."""

    @property
    def shape(self) -> Hashable:
        """Equal for cores of this class that can be stacked."""

    @staticmethod
    def stacked(cores: Sequence[Any], /) -> "SteppingCores": ...

    def steady(self, x: np.ndarray, /) -> np.ndarray:
        """The steady state under each row held constant, or NaN where there is none."""


@runtime_checkable
class AutoregressiveCore(RecurrentCore, Protocol):
    """A recurrent core whose state is its past outputs, for which measurements can stand in."""

    def one_step(self, x: np.ndarray, y: np.ndarray, starts: np.ndarray, /) -> np.ndarray:
        """Each row from the measured outputs `y` before it, or NaN where one is missing."""
