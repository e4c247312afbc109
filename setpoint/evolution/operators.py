"""Selection, crossover and mutation on arrays with one row per candidate.

Simulated binary crossover: Deb and Agrawal (1995). Polynomial mutation: Deb and Goyal (1996). We clip to the bounds
where later codes reshape the distribution near them: a process optimum often lies on a bound, and clipping reaches it.
"""

import numpy as np

from setpoint.common.compiling import compiled


def tournament(size: int, winners: int, rng: np.random.Generator) -> np.ndarray:
    """The winners of binary tournaments in a population that is sorted best first.

    Everyone enters equally often, so chance cannot leave the best out.
    """
    rounds = -(-2 * winners // size)
    entrants = np.concatenate([rng.permutation(size) for _ in range(rounds)])
    return np.minimum(entrants[0 : 2 * winners : 2], entrants[1 : 2 * winners : 2])


def sbx(
    mothers: np.ndarray,
    fathers: np.ndarray,
    low: np.ndarray | float,
    high: np.ndarray | float,
    rng: np.random.Generator,
    *,
    index: float = 15.0,
    pair_rate: float = 0.9,
    gene_rate: float = 0.5,
) -> np.ndarray:
    """Two children of each pair, (2n, d): the mothers' children, then the fathers'.

    A larger `index` keeps them nearer their parents. The bounds may be infinite.
    """
    pairs = len(mothers)
    crossed = rng.random(mothers.shape) < gene_rate
    crossed[rng.random(pairs) >= pair_rate] = False
    genes = np.flatnonzero(crossed)

    chance = rng.random(len(genes))
    spread = np.where(chance <= 0.5, 2 * chance, 0.5 / (1 - chance)) ** (1 / (index + 1))
    # A negative spread hands the gene to the other child; without that, genes would never be recombined.
    spread = np.copysign(spread, rng.random(len(genes)) - 0.5)

    children = np.empty((2 * pairs, mothers.shape[1]))
    children[:pairs], children[pairs:] = mothers, fathers
    _spread_apart(children[:pairs].reshape(-1), children[pairs:].reshape(-1), genes, spread)
    _clip(children, np.full(children.shape[1], low, float), np.full(children.shape[1], high, float))
    return children


@compiled(error_model="numpy")
def _clip(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """In place. NumPy would start a new loop for each short row."""
    for row in x:
        for gene in range(len(row)):
            row[gene] = np.minimum(np.maximum(row[gene], low[gene]), high[gene])


@compiled(error_model="numpy")
def _spread_apart(first: np.ndarray, second: np.ndarray, genes: np.ndarray, spread: np.ndarray) -> None:
    """Scale the gap between two parents' genes about its middle, in place."""
    for k in range(len(genes)):
        gene = genes[k]
        shift = 0.5 * (spread[k] - 1.0) * (first[gene] - second[gene])
        first[gene] += shift
        second[gene] -= shift


def uniform_crossover(mothers: np.ndarray, fathers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two children of each pair, laid out as by `sbx`, with every gene taken whole from one parent."""
    swapped = rng.random(mothers.shape) < 0.5
    return np.concatenate([np.where(swapped, fathers, mothers), np.where(swapped, mothers, fathers)])


def polynomial_mutation(
    x: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    rng: np.random.Generator,
    *,
    rate: float,
    index: float = 20.0,
    whole: np.ndarray | None = None,
) -> np.ndarray:
    """A copy of `x` in which each gene has moved with probability `rate`.

    Variables marked `whole` take whole steps of at least one: rounding would undo nearly every ordinary step.
    """
    rows, columns = np.divmod(np.flatnonzero(rng.random(x.shape) < rate), x.shape[1])
    chance = rng.uniform(-1.0, 1.0, len(rows))
    step = (1 - np.abs(chance) ** (1 / (index + 1))) * (high - low)[columns]
    if whole is not None:
        step = np.where(whole[columns], np.ceil(step), step)
    moved = x[rows, columns] + np.copysign(step, chance)
    mutated = x.copy()
    mutated[rows, columns] = np.minimum(np.maximum(moved, low[columns]), high[columns])
    return mutated


def random_reset(x: np.ndarray, options: np.ndarray, rng: np.random.Generator, *, rate: float) -> np.ndarray:
    """A copy of `x` in which each category has been drawn afresh, from 0..options-1, with probability `rate`."""
    return np.where(rng.random(x.shape) < rate, rng.integers(options, size=x.shape), x)
