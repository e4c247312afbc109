"""NSGA-II beside pymoo's, with its defaults, on the same vectorised objectives and one thread."""

from collections.abc import Callable
from dataclasses import dataclass
from time import process_time

import moocore
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from threadpoolctl import threadpool_limits

from setpoint.evolution.nsga2 import Objectives, nsga2


def dtlz2(x: np.ndarray) -> np.ndarray:
    radius = 1 + ((x[:, 2:] - 0.5) ** 2).sum(axis=1)
    up, around = x[:, 0] * np.pi / 2, x[:, 1] * np.pi / 2
    level = radius * np.cos(up)
    return np.column_stack([level * np.cos(around), level * np.sin(around), radius * np.sin(up)])


def zdt1(x: np.ndarray) -> np.ndarray:
    g = 1 + 9 * x[:, 1:].mean(axis=1)
    return np.column_stack([x[:, 0], g - np.sqrt(x[:, 0] * g)])


def zdt3(x: np.ndarray) -> np.ndarray:
    f = zdt1(x)
    f[:, 1] -= x[:, 0] * np.sin(10 * np.pi * x[:, 0])
    return f


def zdt4(x: np.ndarray) -> np.ndarray:
    g = 1 + (10 + x[:, 1:] ** 2 - 10 * np.cos(4 * np.pi * x[:, 1:])).sum(axis=1)
    return np.column_stack([x[:, 0], g - np.sqrt(x[:, 0] * g)])


def tanaka(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inside_wave = 1 + 0.1 * np.cos(16 * np.arctan2(x[:, 0], x[:, 1])) - (x**2).sum(axis=1)
    outside_disc = ((x - 0.5) ** 2).sum(axis=1) - 0.5
    return x.copy(), np.maximum(inside_wave, 0) + np.maximum(outside_disc, 0)


@dataclass(frozen=True)
class Case:
    name: str
    f: Objectives
    bounds: list[tuple[float, float]]
    reference: list[float]  # for the hypervolume
    population: int = 100
    generations: int = 200
    seeds: int = 2
    constrained: bool = False


CASES = [
    Case("DTLZ2", dtlz2, [(0, 1)] * 12, [1.1] * 3, population=1000, generations=100, seeds=5),
    Case("ZDT1", zdt1, [(0, 1)] * 30, [1.1] * 2, population=1000, generations=100, seeds=3),
    Case("DTLZ2", dtlz2, [(0, 1)] * 12, [1.1] * 3),
    Case("ZDT1", zdt1, [(0, 1)] * 30, [1.1] * 2),
    Case("ZDT3", zdt3, [(0, 1)] * 30, [1.1] * 2),
    Case("ZDT4", zdt4, [(0, 1)] + [(-5, 5)] * 9, [1.1] * 2),
    Case("TNK (constrained)", tanaka, [(0, np.pi)] * 2, [1.2] * 2, constrained=True),
]


def with_setpoint(case: Case, seed: int) -> np.ndarray:
    return nsga2(case.f, case.bounds, case.population, case.generations, seed).f


def with_pymoo(case: Case, seed: int) -> np.ndarray:
    class Wrapped(Problem):
        def _evaluate(self, x: np.ndarray, out: dict, *args: object, **kwargs: object) -> None:
            out.update(zip("FG", case.f(x), strict=True) if case.constrained else {"F": case.f(x)})

    low, high = np.array(case.bounds, dtype=float).T
    problem = Wrapped(n_var=len(low), n_obj=len(case.reference), n_ieq_constr=int(case.constrained), xl=low, xu=high)
    return minimize(problem, NSGA2(pop_size=case.population), ("n_gen", case.generations), seed=seed).F


def measure(solve: Callable[[Case, int], np.ndarray], case: Case, seed: int) -> tuple[float, float]:
    """The processor's seconds, and the hypervolume."""
    start = process_time()
    front = solve(case, seed)
    return process_time() - start, float(moocore.hypervolume(front, ref=case.reference))


def main() -> None:
    warm_up = Case("", dtlz2, [(0, 1)] * 12, [1.1] * 3, generations=3)
    print("| Problem | Population x generations | Seeds | pymoo, s | setpoint, s ", end="")
    print("| Least speed-up | Greatest | Least share of pymoo's hypervolume |\n" + "|---" * 8 + "|")
    with threadpool_limits(1):
        for solve in (with_pymoo, with_setpoint):
            solve(warm_up, 0)
        for case in CASES:
            pairs = [
                [measure(solve, case, seed) for solve in (with_pymoo, with_setpoint)] for seed in range(case.seeds)
            ]
            (their_seconds, their_volumes), (seconds, volumes) = np.transpose(pairs, (1, 2, 0))
            speed_ups = their_seconds / seconds
            print(
                f"| {case.name} | {case.population:,} x {case.generations} | {case.seeds} "
                f"| {their_seconds.mean():.2f} | {seconds.mean():.3f} | {speed_ups.min():.0f}x "
                f"| {speed_ups.max():.0f}x | {(volumes / their_volumes).min():.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
