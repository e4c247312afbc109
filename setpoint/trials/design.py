"""The order of the blocks: randomised fold-over pairs, so that drift meets both levels of every factor alike."""

import numpy as np

_TRIES = 200
_FIRST_STEPS = np.array([1, 1, 2, 2]) / 3  # of the way past the edge, in the first blocks
# Of a step about the present, pair by pair. With only two levels, a decision would later pass for a switch.
_AMPLITUDES = (0.5, 1.0, 0.75, 1.0)


def fewest_pairs(factors: int) -> int:
    """Enough to tell the factors apart, and to leave the error three degrees of freedom or more."""
    return max(4, factors)


def contrasts(pairs: int, factors: int, rng: np.random.Generator) -> np.ndarray:
    """(pairs, factors) of ±1: the best of some random draws, by D-optimality. The last pair moves all factors alike."""
    drawn = rng.choice([-1.0, 1.0], (_TRIES, pairs, factors))
    drawn[:, -1] = 1
    best = drawn[np.linalg.slogdet(drawn.transpose(0, 2, 1) @ drawn + 1e-9 * np.eye(factors))[1].argmax()]
    return best * best[:, :1]


def doses(pairs: np.ndarray, outward: list[bool], graded: list[bool], rng: np.random.Generator) -> np.ndarray:
    """(blocks, factors): 0 at the base and 1 at the goal. Either order comes equally often, which cancels a trend.

    `outward` and `graded` are masks of the factors that go past the edge, and of those whose steps may have any size.
    """
    order = rng.permutation(np.resize(rng.permutation([1, -1]), len(pairs)))
    first = pairs * order[:, None] * np.where(graded, np.resize(_AMPLITUDES, len(pairs))[:, None], 1)
    blocks = (np.stack([first, -first], axis=1).reshape(-1, pairs.shape[1]) + 1) / 2
    blocks[: len(_FIRST_STEPS), outward] *= _FIRST_STEPS[:, None]
    return blocks
