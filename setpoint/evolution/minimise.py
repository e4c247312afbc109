"""The loop that all population minimisers share: the budget, the best so far, the history and failed candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from setpoint.common.errors import InputError
from setpoint.evolution.method import Box, Method, Scored, numbers, whole_number

# (candidates (n, d), ceilings (n,)) -> (n,). It may give inf as soon as a candidate is sure to pass its ceiling.
Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
Repair = Callable[[np.ndarray], np.ndarray]
SMALLEST_POPULATION = 4


@dataclass(frozen=True)
class Minimum:
    x: np.ndarray
    loss: float  # inf if no candidate had a finite loss
    curve: np.ndarray  # the least loss so far, after each generation
    evaluations: int


class Minimiser:
    """One run, a generation at a time: call `step` until `finished`. `minimise` explains the arguments."""

    def __init__(
        self,
        method: Method,
        loss: Loss,
        bounds: Any,
        population: int,
        generations: int,
        rng: np.random.Generator,
        *,
        initial: np.ndarray | None = None,
        patience: int | None = None,
        repair: Repair | None = None,
    ) -> None:
        self._method, self._loss, self._repair, self._rng, self._box = method, loss, repair, rng, _box(bounds)
        self._generations = whole_number(generations, "generations", 1)
        self._patience = generations if patience is None else whole_number(patience, "patience", 1)
        self._curve: list[float] = []
        self._stalled = self.evaluations = 0

        x = _first_population(initial, whole_number(population, "population", SMALLEST_POPULATION), self._box, rng)
        first = self._score(x, np.full(population, np.inf)).best()
        self.best_x, self.best_loss = first.x[0].copy(), float(first.losses[0])
        self.state = method.start(first, self._box)

    @property
    def finished(self) -> bool:
        return len(self._curve) >= self._generations or self._stalled >= self._patience

    @property
    def minimum(self) -> Minimum:
        return Minimum(self.best_x, self.best_loss, np.array(self._curve), self.evaluations)

    def step(self) -> bool:
        """Run one generation, and say whether it found a new best."""
        elapsed = min(len(self._curve), self._generations - 1) / self._generations
        candidates = self._score(*self._method.propose(self.state, self._box, elapsed, self._rng))
        best = int(candidates.losses.argmin())
        if improved := bool(candidates.losses[best] < self.best_loss):
            self.best_x, self.best_loss = candidates.x[best].copy(), float(candidates.losses[best])
        self._stalled = 0 if improved else self._stalled + 1
        self._curve.append(self.best_loss)
        self.state = self._method.update(self.state, candidates, self._box)
        return improved

    def _score(self, x: np.ndarray, ceilings: np.ndarray) -> Scored:
        x = self._box.clip(x)
        if self._repair:
            x = self._repair(x)
        losses = np.asarray(self._loss(x, ceilings), dtype=float)
        if losses.shape != ceilings.shape:
            raise InputError(f"loss must give one number for each of {len(x)} candidates, not shape {losses.shape}.")
        self.evaluations += len(x)
        # Ceilings are applied here too, so a run is the same whether or not the loss gives up early.
        return Scored(x, np.where(np.isfinite(losses) & (losses <= ceilings), losses, np.inf))


def minimise(
    method: Method,
    loss: Loss,
    bounds: Any,
    population: int,
    generations: int,
    rng: np.random.Generator,
    *,
    initial: np.ndarray | None = None,
    patience: int | None = None,
    repair: Repair | None = None,
) -> Minimum:
    """Look for the least loss. A candidate whose loss is not finite ranks last.

    Args:
        method: `Genetic()`, `Firefly()`, `Immune()` or `AntColony()`.
        loss: scores many candidates at once; see `Loss`.
        bounds: a tuple of two arrays, `(low, high)`, or an array with a (low, high) row for each variable.
        population: the candidates scored at the start and in each generation.
        generations: the most generations.
        rng: the only source of chance.
        initial: rows to start from; the rest of the population is drawn evenly within the bounds.
        patience: stop after this many generations without a new best.
        repair: replaces candidates by better ones before they are scored. It may leave the bounds.
    """
    run = Minimiser(
        method, loss, bounds, population, generations, rng, initial=initial, patience=patience, repair=repair
    )
    while not run.finished:
        run.step()
    return run.minimum


def _box(bounds: Any) -> Box:
    # With two variables both forms have the same shape, so the type must tell them apart.
    is_low_and_high = isinstance(bounds, tuple) and all(isinstance(side, np.ndarray) for side in bounds)
    sides = numbers(bounds, "bounds") if is_low_and_high else numbers(bounds, "bounds").T
    if sides.ndim != 2 or len(sides) != 2 or not sides.size:
        raise InputError("bounds must be two arrays, (low, high), or a (low, high) row for each variable.")
    if not np.isfinite(sides).all() or (sides[0] > sides[1]).any():
        raise InputError("bounds must be finite, with no low above its high.")
    return Box(sides[0].copy(), sides[1].copy())


def _first_population(initial: np.ndarray | None, size: int, box: Box, rng: np.random.Generator) -> np.ndarray:
    if initial is None:
        return box.draw(size, rng)
    given = np.atleast_2d(numbers(initial, "initial"))
    if given.shape[1:] != box.low.shape or len(given) > size or not np.isfinite(given).all():
        raise InputError(f"initial must be at most {size} rows of {len(box.low)} finite numbers.")
    return np.concatenate([given, box.draw(size - len(given), rng)])
