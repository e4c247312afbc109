"""The terms of a response: each input's paths, its curve, and interactions. The model is linear in them.

Inputs arrive scaled to -1..1, as (inputs, rows). A curve may act before its input's lag (Hammerstein) or after it
(Wiener); in the steady state the two are the same.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from setpoint.effects.paths import Link, Path, longest_time_constant, usual_hold

LINE, SQUARE = 0, 1
_WAVES = np.arange(1, 11)  # cosines whose prior falls off with the square of their frequency, as in a smoothing spline
_SHAPES = 2 + len(_WAVES)
_MOST_CURVED, _MOST_PAIRED, _MOST_IN_THREES = 12, 8, 5  # inputs
Kind = Literal["path", "tail", "unseen", "lag", "transient", "bend", "curve", "interaction", "saturation"]


def shapes(u: np.ndarray) -> np.ndarray:
    """(inputs, shapes, rows). Beyond the range, the cosines stay level."""
    angle = np.pi * (np.clip(u, -1, 1) + 1) / 2
    table = np.empty((len(u), _SHAPES, u.shape[1]))
    table[:, LINE], table[:, SQUARE], table[:, 2] = u, u * u - 1 / 3, np.cos(angle)
    for place in range(3, _SHAPES):  # Chebyshev's recurrence
        table[:, place] = 2 * table[:, 2] * table[:, place - 1] - (table[:, place - 2] if place > 3 else 1)
    return table


@dataclass(frozen=True)
class Term:
    kind: Kind
    factors: tuple[tuple[int, int], ...]  # the product of these (input, shape)
    path: Path | None = None  # applied to that product; None: each input goes through its own main path first
    size: float = 1.0  # of its prior, relative to the others of its group

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(place for place, _ in self.factors)


@dataclass(frozen=True)
class Terms:
    terms: tuple[Term, ...]
    main: tuple[Path, ...]  # for each input, the path with the most evidence
    index: np.ndarray  # their gains, as shares: the weighted sum is one more input, along which all saturate together

    @classmethod
    def of(
        cls, links: Sequence[Link], gains: np.ndarray, u: np.ndarray, decisions: np.ndarray, earliest: np.ndarray | None
    ) -> "Terms":
        """Signal i of a link is input i, and signal `len(u)` + i its square. `earliest` is None for a static table."""
        count = len(u)
        own = [[link for link in links if link.signal % count == place] for place in range(count)]
        best = [max(each, key=lambda link: link.evidence) for each in own]
        levels = [len(np.unique(values[:: len(values) // 2000 + 1])) for values in u]
        ranked = sorted(range(count), key=lambda place: (not decisions[place], -best[place].evidence))
        terms: list[Term] = []
        for place, main in enumerate(best):
            lines = dict.fromkeys([main.path, *(link.path for link in own[place] if link.signal < count)])
            terms += [Term("path", ((place, LINE),), path) for path in lines]
            terms += [Term("bend", ((place, SQUARE),), link.path) for link in own[place] if link.signal >= count]
            if earliest is not None:
                terms += _allowances(place, main, u[place], bool(decisions[place]), int(earliest[place]))
            if place in ranked[:_MOST_CURVED]:
                terms += _curve(place, main.path, levels[place])
        terms += _interactions(ranked, levels)
        gains = gains * [link.evidence > 0 for link in best]
        reach = float(np.abs(gains).sum()) + 1e-12
        terms += [Term("saturation", ((count, SQUARE),), None, reach)] * int(np.count_nonzero(gains) > 1)
        return cls(tuple(terms), tuple(link.path for link in best), gains / reach)

    def steady(self, u: np.ndarray) -> np.ndarray:
        """(terms, rows), once the plant has settled at each row."""
        table = np.vstack([self._shapes(u).reshape(-1, u.shape[1]), np.ones((1, u.shape[1]))])
        first, second, third = self._places
        return table[first] * table[second] * table[third] * self._lasting

    def through(self, u: np.ndarray) -> np.ndarray:
        """(terms, rows), as the rows follow each other."""
        present, felt = (
            shapes(u),
            self._shapes(np.array([path(values) for path, values in zip(self.main, u, strict=True)])),
        )
        columns = np.empty((len(self.terms), u.shape[1]))
        for column, term in zip(columns, self.terms, strict=True):
            first, *others = term.factors
            column[:] = felt[first] if term.path is None else term.path(present[first])
            for factor in others:
                column *= felt[factor]
            if term.kind in ("lag", "transient"):
                column -= felt[first]
        return columns

    def of_kind(self, *kinds: Kind) -> np.ndarray:
        return np.array([term.kind in kinds for term in self.terms])

    def depend_on(self, inputs: np.ndarray) -> np.ndarray:
        """A mask of the terms, from one of the inputs."""
        inputs = np.append(inputs, self.index[inputs].any())
        return np.array([inputs[list(term.inputs)].any() for term in self.terms])

    def _shapes(self, u: np.ndarray) -> np.ndarray:
        return shapes(np.vstack([u, self.index @ u]))

    @cached_property
    def _places(self) -> np.ndarray:
        places = [[place * _SHAPES + shape for place, shape in term.factors] for term in self.terms]
        return np.array([[*own, -1, -1][:3] for own in places]).T

    @cached_property
    def _lasting(self) -> np.ndarray:
        return ~self.of_kind("lag", "transient")[:, None]


def _allowances(place: int, main: Link, values: np.ndarray, is_decision: bool, earliest: int) -> Iterator[Term]:
    """What the search may have missed. These terms carry the doubt about the dynamics into the gain's interval."""
    line, path, longest = ((place, LINE),), main.path, longest_time_constant(len(values))
    if main.evidence:
        near = [Path(path.dead_time + 1, path.time_constant)]
        near += [Path(path.dead_time - 1, path.time_constant)] * (path.dead_time > earliest)
        yield Term("lag", line, path.slower)
        yield from (Term("transient", line, each) for each in near)
    if is_decision and main.evidence:
        yield Term("tail", line, Path(path.dead_time, min(4 * max(path.time_constant, 2), 2 * longest)))
    elif is_decision:  # an effect as slow as its own moves
        yield Term("unseen", line, Path(earliest, min(usual_hold(values) / 2, longest)))


def _curve(place: int, main: Path, levels: int) -> Iterator[Term]:
    for path in [None, main] if main.time_constant else [None]:
        if levels > 2:
            yield Term("bend", ((place, SQUARE),), path)
        for wave in _WAVES[: max(levels - 3, 0)]:
            yield Term("curve", ((place, 1 + wave),), path, 1.0 / wave**2)


def _interactions(ranked: list[int], levels: list[int]) -> Iterator[Term]:
    for a, b in combinations(ranked[:_MOST_PAIRED], 2):
        for first, second in ((LINE, LINE), (LINE, SQUARE), (SQUARE, LINE), (SQUARE, SQUARE)):
            if levels[a] > first + 1 and levels[b] > second + 1:
                yield Term("interaction", ((a, first), (b, second)), None, 0.4 ** (first + second))
    for three in combinations(ranked[:_MOST_IN_THREES], 3):
        yield Term("interaction", tuple((place, LINE) for place in three), None, 0.4)
