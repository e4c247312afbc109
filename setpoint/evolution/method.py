"""What a population minimiser supplies to the loop in `minimise.py`, and the pieces that several of them share."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np

from setpoint.common.errors import InputError


def numbers(values: Any, name: str) -> np.ndarray:
    """`values` as a new array of floats, which the caller can no longer change."""
    try:
        return np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def whole_number(value: Any, name: str, least: int, most: int | None = None) -> int:
    """`value`, if it is a whole number within the limits."""
    if not isinstance(value, Integral) or int(value) < least or (most is not None and int(value) > most):
        limits = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


class Box(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    @property
    def width(self) -> np.ndarray:
        """A unit for each variable, so 1 where the bounds are equal."""
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(self.low, self.high, (count, len(self.low)))

    def clip(self, x: np.ndarray) -> np.ndarray:
        """In place."""
        return np.minimum(np.maximum(x, self.low, out=x), self.high, out=x)


@dataclass(frozen=True)
class Scored:
    x: np.ndarray  # (candidates, variables)
    losses: np.ndarray  # (candidates,) inf where one failed or passed its ceiling

    def __len__(self) -> int:
        return len(self.losses)

    def __getitem__(self, rows: np.ndarray | slice) -> "Scored":
        return Scored(self.x[rows], self.losses[rows])

    def joined(self, other: "Scored") -> "Scored":
        return Scored(np.concatenate([self.x, other.x]), np.concatenate([self.losses, other.losses]))

    def best(self, count: int | None = None) -> "Scored":
        """Best first; of equals, the earlier."""
        return self[np.argsort(self.losses, kind="stable")[:count]]


class Method(Protocol):
    """The settings are frozen. Whatever changes during a run is in the state, which the loop only hands back."""

    def start(self, population: Scored, box: Box) -> Any:
        """The first state, from a population that is sorted best first."""

    def propose(self, state: Any, box: Box, elapsed: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """New candidates, and the loss above which each cannot survive. `elapsed` runs from 0 to below 1."""

    def update(self, state: Any, candidates: Scored, box: Box) -> Any:
        """The next state."""


def roulette(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` positions, each drawn in proportion to its weight."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges[:-1], rng.random(count) * edges[-1], side="right")


def mutate_toward_bounds(
    x: np.ndarray, rows: np.ndarray, genes: np.ndarray, box: Box, reach: float, rng: np.random.Generator
) -> None:
    """Non-uniform mutation (Michalewicz 1992), in place: each gene goes up to `reach` of the way to either bound.

    Of two moves of the same gene, the later holds.
    """
    bound = np.where(rng.random(len(genes)) < 0.5, box.low[genes], box.high[genes])
    x[rows, genes] += rng.random(len(genes)) * (bound - x[rows, genes]) * reach
