"""Two-level factorial designs over a model's settings (Montgomery, Design and Analysis of Experiments, ch. 6, 8)."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
from pydantic import ValidationError

from setpoint.common.errors import InputError
from setpoint.common.wording import assignments, count
from setpoint.study.model import Model
from setpoint.study.search import Search, Span

Levels = list[Any] | Span


@dataclass(frozen=True)
class Factor:
    name: str
    low: Any
    high: Any
    centre: Any  # None if nothing lies between the levels

    def level(self, code: int) -> Any:
        return (self.low, self.centre, self.high)[code + 1]


@dataclass(frozen=True)
class Design:
    base: Model
    factors: list[Factor]
    coded: np.ndarray  # (runs, factors): -1 low, 0 centre, +1 high; the corners come first

    @property
    def models(self) -> list[Model]:
        return [self.model_at(run) for run in self.coded]

    @property
    def is_centre(self) -> np.ndarray:
        return (self.coded == 0).any(axis=1)

    def model_at(self, codes: Iterable[int]) -> Model:
        return _changed(self.base, {f.name: f.level(code) for f, code in zip(self.factors, codes, strict=True)})


def design(model: Model, search: Search) -> Design:
    space = search.space or _default_space(model)
    if not space:
        raise InputError("A factorial search has no setting of this model left to vary. Name some in search.space.")
    if 2 ** len(space) // search.fraction <= len(space):
        raise InputError(
            f"1/{search.fraction} of a design is too few runs for {count(len(space), 'factor')}. "
            "Lower search.fraction, or name more settings in search.space."
        )
    factors = _factors(model, space)
    centres = np.repeat(_centres(factors), search.centre_points, axis=0)
    planned = Design(model, factors, np.vstack([corners(len(factors), search.fraction), centres]))
    for corner in corners(len(factors)):  # any of them may be chosen, so refuse an impossible one before any run
        planned.model_at(corner)
    return planned


def corners(factors: int, fraction: int = 1) -> np.ndarray:
    """The runs of a two-level design, in standard order: the first factor changes fastest."""
    full = np.array(list(product((-1, 1), repeat=factors)))[:, ::-1]
    if fraction == 1:
        return full
    low_in_word = (full < 0).astype(int) @ _defining_words(factors, fraction)
    return full[(low_in_word % 2 == 0).all(axis=1)]


def _defining_words(factors: int, fraction: int) -> np.ndarray:
    """(factors, words), 1 where a factor is in a product that the fraction holds at +1.

    Each factor takes a pattern of membership in the generators. Words are longest when the patterns are used evenly,
    so only the remainder is searched, for the fewest short words: minimum aberration (Fries and Hunter 1980).
    """
    patterns = np.arange(1, fraction)
    in_word = np.bitwise_count(patterns[:, None] & patterns).astype(int) % 2
    rounds, remainder = divmod(factors, len(patterns))
    every = list(range(len(patterns)))
    choices = (in_word[[*every * rounds, *extra]] for extra in combinations(every, remainder))
    return max(choices, key=lambda words: sorted(words.sum(axis=0)))


def _centres(factors: list[Factor]) -> np.ndarray:
    """One centre for each combination of the factors that have no middle."""
    points = np.array(list(product(*((-1, 1) if factor.centre is None else (0,) for factor in factors))))
    return points[(points == 0).any(axis=1)]


def _factors(model: Model, space: dict[str, Levels]) -> list[Factor]:
    ends = {name: (pair.low, pair.high) if isinstance(pair, Span) else pair for name, pair in space.items()}
    # The model gives each level its type: a rate of 1 is not a whole number, and `hidden: 4` is one layer.
    lowest, highest = (_changed(model, {name: pair[end] for name, pair in ends.items()}) for end in (0, 1))
    factors = []
    for name, pair in space.items():
        low, high = getattr(lowest, name), getattr(highest, name)
        if low == high:
            raise InputError(f"A factorial design needs two different levels of '{name}'.")
        factors.append(Factor(name, low, high, _middle(low, high, log=isinstance(pair, Span) and pair.log)))
    return factors


def _middle(low: Any, high: Any, log: bool) -> Any:
    if isinstance(low, tuple) and isinstance(high, tuple) and len(low) == len(high):
        layers = tuple(a if a == b else _middle(a, b, log) for a, b in zip(low, high, strict=True))
        return None if None in layers else layers
    if not {type(low), type(high)} <= {int, float}:
        return None
    middle = (low * high) ** 0.5 if log else (low + high) / 2
    middle = round(middle) if isinstance(low, int) else float(f"{middle:.6g}")
    return None if middle in (low, high) else middle


def _default_space(model: Model) -> dict[str, Levels]:
    usual = model.learner.factorial_levels()
    return {name: Span(**levels._asdict()) for name, levels in usual.items() if getattr(model, name) is None}


def _changed(model: Model, settings: dict[str, Any]) -> Model:
    try:
        return model.changed(**settings)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"The factorial design cannot run {assignments(settings.items())}: {reason}.") from error
