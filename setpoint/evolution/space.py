"""The variables of a search: their bounds and kinds, and how candidates are drawn and bred among them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from setpoint.common.errors import InputError
from setpoint.evolution.method import numbers, whole_number
from setpoint.evolution.operators import polynomial_mutation, random_reset, sbx, uniform_crossover


@dataclass(frozen=True)
class Space:
    """Each field has one entry per variable."""

    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray  # takes only 0, 1, ... high
    unordered: np.ndarray  # whole, and a category: 1 is no nearer to 0 than 5 is

    @classmethod
    def parse(cls, bounds: ArrayLike, choices: Mapping[int, int], unordered: Iterable[int]) -> Self:
        """Check the caller's description. A variable in `choices` runs over its options, whatever its bounds."""
        limits = numbers(bounds, "bounds")
        if limits.ndim != 2 or limits.shape[1] != 2 or not len(limits):
            raise InputError(f"bounds must hold a (low, high) pair for each variable, not shape {limits.shape}.")
        whole, categories = np.zeros((2, len(limits)), dtype=bool)
        for variable, options in choices.items():
            whole[whole_number(variable, "A variable in choices", 0, len(limits) - 1)] = True
            limits[variable] = 0, whole_number(options, f"The number of choices of variable {variable}", 1) - 1
        for variable in unordered:
            if variable not in choices:
                raise InputError(f"Variable {variable} is unordered, so give its number of options in choices.")
            categories[variable] = True
        for variable, (low, high) in enumerate(limits.tolist()):
            if not np.isfinite(high - low):
                raise InputError(f"The bounds of variable {variable} must be finite, not {low:g} to {high:g}.")
            if low > high:
                raise InputError(f"The bounds of variable {variable} are reversed: {low:g} is above {high:g}.")
        return cls(limits[:, 0].copy(), limits[:, 1].copy(), whole, categories)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Candidates drawn uniformly."""
        x = rng.uniform(self.low, self.high + self.whole, (count, len(self.low)))
        return np.minimum(np.where(self.whole, np.floor(x), x), self.high)

    def admit(self, initial: ArrayLike) -> np.ndarray:
        """The caller's own starting rows, each moved to the nearest point of the space."""
        x = numbers(initial, "initial")
        if not x.size:
            return np.empty((0, len(self.low)))
        if x.ndim != 2 or x.shape[1] != len(self.low):
            raise InputError(f"initial must have shape (rows, {len(self.low)}), not {x.shape}.")
        if not np.isfinite(x).all():
            raise InputError(f"initial, row {np.argwhere(~np.isfinite(x))[0, 0]}: a value is missing or infinite.")
        return np.clip(np.where(self.whole, np.rint(x), x), self.low, self.high)

    def breed(self, mothers: np.ndarray, fathers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Two children of each pair, by the crossover and mutation that suit each variable."""
        rate = 1 / max(2, int(np.count_nonzero(self.high > self.low)))  # one mutation a child; held variables aside
        children = sbx(mothers, fathers, self.low, self.high, rng)
        if not self.whole.any():
            return polynomial_mutation(children, self.low, self.high, rng, rate=rate)
        children[:, self.whole] = np.rint(children[:, self.whole])
        children = polynomial_mutation(children, self.low, self.high, rng, rate=rate, whole=self.whole)
        if self.unordered.any():
            inherited = uniform_crossover(mothers[:, self.unordered], fathers[:, self.unordered], rng)
            options = self.high[self.unordered].astype(int) + 1
            children[:, self.unordered] = random_reset(inherited, options, rng, rate=rate)
        return children
