"""The fuzzy immune algorithm of Meng et al. (2015). Its equations are lost, so all of them are reconstructed.

The paper's nine labels survive, but not its table, so the rules are reconstructed: the more alike the population, the
more a rate should rise, and the higher the rate already is, the less.

Parents are drawn by affinity over concentration. The next population is the memory pool, the best offspring, and a few
fresh antibodies in place of the worst.
"""

from dataclasses import dataclass

import numpy as np

from setpoint.common.compiling import compiled
from setpoint.evolution.method import Box, Scored, mutate_toward_bounds, roulette

LABELS = ("NH", "NL", "NM", "NS", "ZE", "PS", "PM", "PL", "PH")
_PEAKS = np.linspace(-1, 1, len(LABELS))
_RANKS = np.arange(len(LABELS)) - LABELS.index("ZE")
# The label of the change, by the spread's label (rows) and the rate's (columns).
_RULES = np.clip(-np.add.outer(_RANKS, _RANKS), _RANKS[0], _RANKS[-1]) - _RANKS[0]
_CHANGES = np.linspace(-1, 1, 81)
_LARGEST_CHANGE = 0.25  # of the rate's range, in one generation
CROSSOVER_RATES, MUTATION_RATES = (0.7, 1.0), (0.001, 0.05)
_MEMORY_SHARE = 0.4  # the paper's 20 of 50
_FRESH_SHARE, _DIFFERENTIAL_SHARE = 0.1, 0.3
_DIFFERENTIAL_STEP = 0.5
_RADIUS = 0.3  # of the median distance from the best, so that similarity keeps its meaning as the population closes in


def _memberships(value: np.ndarray | float) -> np.ndarray:
    """Triangles that reach zero at their neighbours' peaks: (labels, ...)."""
    return np.maximum(0, 1 - np.abs(np.subtract.outer(_PEAKS, value)) / (_PEAKS[1] - _PEAKS[0]))


_SHAPES = _memberships(_CHANGES)


def adjusted_rate(rate: float, limits: tuple[float, float], spread: float) -> float:
    """The next generation's rate. `spread` runs from 0, where all are equally fit, to 1."""
    low, high = limits
    firing = np.minimum.outer(_memberships(2 * spread - 1), _memberships(2 * (rate - low) / (high - low) - 1))
    strengths = np.zeros(len(LABELS))
    np.maximum.at(strengths, _RULES, firing)
    outline = np.minimum(_SHAPES, strengths[:, None]).max(axis=0)
    centroid = float(outline @ _CHANGES / outline.sum())
    return min(max(rate + _LARGEST_CHANGE * (high - low) * centroid, low), high)


@dataclass(frozen=True)
class Repertoire:
    members: Scored  # best first
    concentrations: np.ndarray  # the share of members that are similar to each, itself included
    memory: np.ndarray  # the positions of the pool's members
    crossover_rate: float  # Pc, of a pair
    mutation_rate: float  # Pm, of a gene


@dataclass(frozen=True)
class Immune:
    fuzzy: bool = True  # False: both rates stay in the middle of their ranges

    def start(self, population: Scored, box: Box) -> Repertoire:
        return _survey(population, box, sum(CROSSOVER_RATES) / 2, sum(MUTATION_RATES) / 2)

    def propose(
        self, state: Repertoire, box: Box, elapsed: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        x, size = state.members.x, len(state.members)
        fresh, stepped = _count(_FRESH_SHARE, size), _count(_DIFFERENTIAL_SHARE, size)
        bred = size - fresh - stepped

        decline = rng.uniform(0.01, 0.3)
        affinities = decline * (1 - decline) ** np.arange(size)
        mothers, fathers = np.split(roulette(affinities / state.concentrations, bred + bred % 2, rng), 2)
        children = _crossed(x[mothers], x[fathers], state.crossover_rate, box, rng)[:bred]
        rows, genes = np.nonzero(rng.random(children.shape) < state.mutation_rate)
        mutate_toward_bounds(children, rows, genes, box, (1 - elapsed) ** 2, rng)

        first, second = rng.integers(size - fresh, size=(2, stepped))
        steps = x[0] + _DIFFERENTIAL_STEP * (x[first] - x[second])
        return np.concatenate([children, steps, box.draw(fresh, rng)]), np.full(size, np.inf)

    def update(self, state: Repertoire, candidates: Scored, box: Box) -> Repertoire:
        offspring = len(candidates) - _count(_FRESH_SHARE, len(candidates))
        chosen = candidates[:offspring].best(offspring - len(state.memory))
        members = state.members[state.memory].joined(chosen).joined(candidates[offspring:]).best()
        crossover_rate, mutation_rate = state.crossover_rate, state.mutation_rate
        if self.fuzzy:
            spread = _spread(members.losses)
            crossover_rate = adjusted_rate(crossover_rate, CROSSOVER_RATES, spread)
            mutation_rate = adjusted_rate(mutation_rate, MUTATION_RATES, spread)
        return _survey(members, box, crossover_rate, mutation_rate)


def _count(share: float, size: int) -> int:
    return max(1, int(share * size))


def _crossed(mothers: np.ndarray, fathers: np.ndarray, rate: float, box: Box, rng: np.random.Generator) -> np.ndarray:
    """b1 x + b2 y, then b2 x + b1 y, with b1 = 0.5 + b and b2 = 0.5 − b. Halving b keeps a stray child inside."""
    b = rng.random(len(mothers))
    b[rng.random(len(mothers)) >= rate] = 0.5  # the parents themselves
    middle, half_gap = (mothers + fathers) / 2, b[:, None] * (mothers - fathers)
    middles, gaps = np.concatenate([middle, middle]), np.concatenate([half_gap, -half_gap])
    children = middles + gaps
    strays = ((children < box.low) | (children > box.high)).any(axis=1) & np.tile(b > 0.5, 2)
    children[strays] -= gaps[strays] / 2
    return children


def _spread(losses: np.ndarray) -> float:
    """From 0, where the middle antibody is as good as the best, to 1, where it is far worse."""
    best, middle = float(losses[0]), float(losses[len(losses) // 2])
    if middle == best:
        return 0.0
    return 1.0 if np.isinf(middle) else (middle - best) / (abs(middle) + abs(best))


def _survey(members: Scored, box: Box, crossover_rate: float, mutation_rate: float) -> Repertoire:
    offsets = (members.x - members.x[0]) / box.width
    radius = _RADIUS * np.median(np.linalg.norm(offsets, axis=1))
    similar, distinct = _compare(offsets, radius)
    memory = np.flatnonzero(distinct)[: _count(_MEMORY_SHARE, len(members))]
    return Repertoire(members, similar / len(members), memory, crossover_rate, mutation_rate)


@compiled(error_model="numpy", fastmath={"reassoc", "contract"})
def _compare(x: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """How many rows lie within the radius of each, and which rows are that near to no earlier distinct row."""
    size, variables = x.shape
    similar, distinct = np.ones(size), np.ones(size, np.bool_)
    for i in range(size):
        for j in range(i):
            squares = 0.0
            for k in range(variables):
                squares += (x[i, k] - x[j, k]) ** 2
            if squares <= radius * radius:
                similar[i] += 1
                similar[j] += 1
                distinct[i] &= not distinct[j]
    return similar, distinct
