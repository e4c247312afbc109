"""Net Flow beside the direct NumPy form, which holds every pair at once. One thread."""

import tracemalloc
from collections.abc import Callable
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from setpoint.decision.ranking.net_flow import net_flow

WEIGHTS = np.array([0.45, 0.45, 0.1])
Q, P, V = np.full(3, 0.05), np.full(3, 0.2), np.full(3, 0.8)
MOST_FOR_NUMPY = 2000  # at 10,000 points each of its arrays would take 2.4 GB


def with_setpoint(costs: np.ndarray) -> np.ndarray:
    return net_flow(costs, ["min"] * 3, WEIGHTS, Q, P, V)


def with_numpy(costs: np.ndarray) -> np.ndarray:
    worse = costs[:, None] - costs[None]
    concordance = np.clip((P - worse) / (P - Q), 0, 1) @ WEIGHTS
    discordance = np.clip((worse - P) / (V - P), 0, 1)
    outranking = concordance * (1 - discordance * discordance * discordance).prod(axis=2)
    return outranking.sum(axis=1) - outranking.sum(axis=0)


def measure(score: Callable[[np.ndarray], np.ndarray], costs: np.ndarray) -> tuple[np.ndarray, str]:
    """The scores, and the table's cells for seconds and peak memory."""
    start = perf_counter()
    scores = score(costs)
    seconds = perf_counter() - start
    tracemalloc.start()
    score(costs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return scores, f"{seconds:.3f} | {peak / 1e6:.1f}"


def main() -> None:
    rng = np.random.default_rng(0)
    print("| Points | NumPy, s | NumPy, MB | setpoint, s | setpoint, MB | Largest difference |")
    print("|---|---|---|---|---|---|")
    with threadpool_limits(1):
        with_setpoint(np.eye(3))
        for points in (500, 2000, 10_000):
            costs = np.abs(rng.normal(size=(points, 3)))
            costs /= np.linalg.norm(costs, axis=1, keepdims=True)  # on a sphere, so that none is dominated
            scores, ours = measure(with_setpoint, costs)
            theirs, difference = "not run | not run", ""
            if points <= MOST_FOR_NUMPY:
                expected, theirs = measure(with_numpy, costs)
                difference = f"{np.abs(scores - expected).max():.0e}"
            print(f"| {points:,} | {theirs} | {ours} | {difference} |")


if __name__ == "__main__":
    main()
