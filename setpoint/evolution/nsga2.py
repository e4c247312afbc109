"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan 2002), with the population held as arrays."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from setpoint.common.errors import InputError
from setpoint.evolution.method import numbers, whole_number
from setpoint.evolution.operators import tournament
from setpoint.evolution.space import Space
from setpoint.evolution.survival import effective_violation, ranks, survivors

LARGEST_POPULATION = 100_000

Objectives = Callable[[np.ndarray], np.ndarray | tuple[np.ndarray, np.ndarray]]
Repair = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Front:
    """The feasible, non-dominated points, one for each distinct row of `f`, sorted by `f`.

    If nothing was feasible it holds the least violating point alone, and `feasible` is False.
    """

    x: np.ndarray
    f: np.ndarray
    violation: np.ndarray
    feasible: bool
    evaluations: int


def nsga2(
    f: Objectives,
    bounds: ArrayLike,
    population: int = 100,
    generations: int = 200,
    seed: int = 0,
    *,
    choices: Mapping[int, int] | None = None,
    unordered: Iterable[int] = (),
    initial: ArrayLike | None = None,
    repair: Repair | None = None,
    on_generation: Callable[[], object] | None = None,
) -> Front:
    """Minimise several objectives at once.

    f: maps candidates (n, d) to objectives (n, m), or to a tuple of those and a violation (n,) that is feasible at or
        below zero. It is called once a generation, the first population counting as one.
    bounds: a (low, high) pair for each variable; equal bounds hold it.
    choices: {variable: k} for variables that take the whole numbers 0..k-1, whatever their bounds.
    unordered: those of them that are categories.
    initial: rows for the first population, which random ones fill up. All are evaluated, however many.
    repair: maps candidates (n, d) to the ones that are evaluated and kept in their place.
    on_generation: called after each generation.
    """
    population = whole_number(population, "population", 2, LARGEST_POPULATION)
    generations = whole_number(generations, "generations", 1)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    space = Space.parse(bounds, choices or {}, unordered)
    given = space.admit([] if initial is None else initial)
    first = np.concatenate([given, space.sample(max(0, population - len(given)), rng)])

    evaluated = _evaluate(f, first, repair)
    for generation in range(generations):
        if generation:
            evaluated = evaluated.joined(_evaluate(f, _offspring(evaluated.x, space, rng), repair))
        evaluated = evaluated.take(survivors(evaluated.x, evaluated.f, evaluated.violation, population))
        if on_generation:
            on_generation()

    best = evaluated.take(_front_rows(evaluated))
    evaluations = len(first) + population * (generations - 1)
    return Front(best.x, best.f, best.violation, bool(best.violation[0] <= 0), evaluations)


@dataclass(frozen=True)
class _Evaluated:
    """Evaluated candidates, one a row."""

    x: np.ndarray
    f: np.ndarray
    violation: np.ndarray

    def take(self, rows: np.ndarray) -> "_Evaluated":
        return _Evaluated(self.x.take(rows, axis=0), self.f.take(rows, axis=0), self.violation[rows])

    def joined(self, other: "_Evaluated") -> "_Evaluated":
        if other.f.shape[1] != self.f.shape[1]:
            raise InputError(f"f returned {self.f.shape[1]} objectives at first, and then {other.f.shape[1]}.")
        return _Evaluated(
            np.concatenate([self.x, other.x]),
            np.concatenate([self.f, other.f]),
            np.concatenate([self.violation, other.violation]),
        )


def _offspring(best_first: np.ndarray, space: Space, rng: np.random.Generator) -> np.ndarray:
    size = len(best_first)
    pairs = (size + 1) // 2
    parents = best_first.take(tournament(size, 2 * pairs, rng), axis=0)
    return space.breed(parents[:pairs], parents[pairs:], rng)[:size]


def _evaluate(f: Objectives, candidates: np.ndarray, repair: Repair | None) -> _Evaluated:
    x = candidates if repair is None else numbers(repair(candidates), "What repair returns")
    if x.shape != candidates.shape:
        raise InputError(f"repair must return the shape it is given, {candidates.shape}, not {x.shape}.")
    objectives, violation = _unpack(f(x.copy()), len(x))  # a copy, because f may write to it
    if repair is not None:
        violation[~np.isfinite(x).all(axis=1)] = np.inf  # such as a recipe of zeros, divided by its sum
    return _Evaluated(x, objectives, effective_violation(objectives, violation))


def _unpack(answer: np.ndarray | tuple[np.ndarray, np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The objectives and the violation in what `f` returned."""
    parts = answer if isinstance(answer, tuple) else (answer, np.zeros(rows))
    if len(parts) != 2:
        raise InputError(f"f returned a tuple of {len(parts)}; a tuple must be (objectives, violation).")
    objectives, violation = numbers(parts[0], "The objectives of f"), numbers(parts[1], "The violation of f")
    if objectives.ndim != 2 or len(objectives) != rows or not objectives.size:
        raise InputError(
            f"f must return objectives of shape ({rows}, m), a row for each candidate and a column for each objective, "
            f"not {objectives.shape}."
        )
    if violation.shape != (rows,):
        raise InputError(f"f must return a violation of shape ({rows},), not {violation.shape}.")
    return objectives, violation


def _front_rows(evaluated: _Evaluated) -> np.ndarray:
    leaders = np.flatnonzero(ranks(evaluated.f, evaluated.violation) == 0)
    if evaluated.violation[leaders[0]] > 0:
        return leaders[:1]
    return leaders[np.unique(evaluated.f[leaders], axis=0, return_index=True)[1]]
