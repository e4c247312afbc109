"""The firefly algorithm of Yang (2009), with the Lévy steps of Yang (2010).

The boiler study's equations are lost, so these choices are reconstructed:
- Lengths are in units of the first swarm's spread, and r² is a mean over the variables, not a sum. The same settings
  then suit two variables or two thousand.
- A firefly is drawn to where each brighter one stood, the brightest last, and then takes one random step.
- The random step shrinks to nothing over the run.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.common.compiling import compiled
from setpoint.common.errors import InputError
from setpoint.evolution.method import Box, Scored

_LEVY_INDEX = 1.5
_LEVY_SCALE = 0.6965745  # Mantegna's σ for that index


def _levy(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """After Mantegna (1994)."""
    return _LEVY_SCALE * rng.standard_normal(shape) / np.abs(rng.standard_normal(shape)) ** (1 / _LEVY_INDEX)


STEPS: dict[str, Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "uniform": lambda rng, shape: rng.random(shape) - 0.5,
    "levy": _levy,
}


@dataclass(frozen=True)
class Swarm:
    members: Scored  # brightest first
    unit: np.ndarray  # of length, for each variable


@dataclass(frozen=True)
class Firefly:
    alpha: float = 0.5  # the size of the first random steps
    beta: float = 0.3  # β0, the attraction at no distance
    gamma: float = 0.5  # how fast the attraction fades with distance
    step: str = "gaussian"

    def __post_init__(self) -> None:
        if self.step not in [*STEPS]:
            raise InputError(f"step must be one of {', '.join(STEPS)}, not {self.step!r}.")

    def start(self, population: Scored, box: Box) -> Swarm:
        spread = math.sqrt(np.var((population.x - population.x[0]) / box.width, axis=0).mean())
        return Swarm(population, box.width * (spread or math.sqrt(1 / 12)))  # for identical starts, an even spread's

    def propose(
        self, state: Swarm, box: Box, elapsed: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        x, losses = state.members.x, state.members.losses
        moved = STEPS[self.step](rng, x.shape)
        moved *= self.alpha * (1 - elapsed)
        # Single precision halves the work. Measured from the brightest, it loses nothing as the swarm closes in.
        offsets = ((x - x[0]) / state.unit).astype(np.float32)
        moved += _attracted(offsets, np.searchsorted(losses, losses), float(self.beta), float(self.gamma))
        moved *= state.unit
        moved += x[0]
        return moved, np.full(len(x), np.inf)  # every firefly lives on, however dim

    def update(self, state: Swarm, candidates: Scored, box: Box) -> Swarm:
        return Swarm(candidates.best(), state.unit)


@compiled(error_model="numpy", fastmath={"reassoc", "contract"})
def _attracted(x: np.ndarray, brighter: np.ndarray, beta: float, gamma: float) -> np.ndarray:
    """x_i ← x_i + β0 exp(−γ r²)(x_j − x_i), for each j among the first `brighter[i]`."""
    size, variables = x.shape
    moved, pulls = x.copy(), np.empty(size, np.float32)
    for j in range(size - 1, -1, -1):
        first = np.searchsorted(brighter, j, side="right")
        # All distances first, then all moves: no firefly's sum waits for another's.
        for i in range(first, size):
            squares = np.float32(0)
            for k in range(variables):
                gap = x[j, k] - moved[i, k]
                squares += gap * gap
            pulls[i] = beta * math.exp(-gamma * squares / variables)
        for i in range(first, size):
            pull = pulls[i]
            for k in range(variables):
                moved[i, k] += pull * (x[j, k] - moved[i, k])
    return moved
