"""Recipes: how many components may be in one, and the least amount worth adding."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.errors import InputError
from setpoint.common.names import find
from setpoint.common.wording import number, quoted
from setpoint.decision.problem.variables import Variable
from setpoint.study.optimize import Recipe

_WHERE = "optimize.recipes"


@dataclass(frozen=True)
class Components:
    places: np.ndarray  # among the decisions
    at_most: int
    least: float

    @classmethod
    def of(cls, recipe: Recipe, variables: list[Variable]) -> "Components":
        names = [variable.name for variable in variables]
        places = [names.index(find(name, names, _WHERE, "decision")) for name in recipe.of]
        at_most, least, always = recipe.at_most or len(places), recipe.least or 0.0, []
        for place in places:
            part = variables[place]
            low, high = part.within(part.low, part.high)
            if places.count(place) > 1:
                raise InputError(f"{_WHERE}: '{part.name}' is named twice in one recipe.")
            if part.categorical:
                raise InputError(f"{_WHERE}: '{part.name}' is a category, and a component must be an amount.")
            if low < 0:
                raise InputError(f"{_WHERE}: '{part.name}' can be {number(low)}. Give it bounds from 0 or above.")
            if part.high < least:
                raise InputError(f"{_WHERE}: least is {number(least)}, but '{part.name}' ends at {number(high)}.")
            always += [part.name] * bool(low > 0)
        if len(always) > at_most:
            raise InputError(
                f"{_WHERE}: at most {at_most} may be in, but {quoted(always)} cannot be 0. "
                "Give bounds from 0 to those that may be left out."
            )
        return cls(np.array(places), at_most, least)

    def kept_components(self, amounts: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """(rows, decisions): False for a component to drop. The largest, as shares of their upper bounds, stay."""
        low, high = bounds[:, self.places]
        shares = amounts[:, self.places] / np.where(high > 0, high, 1) + (low > 0)
        dropped = self.places[np.argsort(-shares, axis=1, kind="stable")[:, self.at_most :]]
        kept = np.ones(amounts.shape, bool)
        np.put_along_axis(kept, dropped, False, axis=1)
        return kept

    def excess(self, amounts: np.ndarray) -> np.ndarray:
        own = amounts[:, self.places]
        return np.maximum((own != 0).sum(axis=1) - self.at_most, 0) + ((own != 0) & (own < self.least)).sum(axis=1)
