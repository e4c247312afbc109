"""Sets of one to three inputs from which the target can be worked out exactly. Arrays hold a sample of rows."""

from collections.abc import Iterator
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd

# What a relation may leave unexplained, as a share of the target's standard deviation.
EXACT, NEAR = 0.01, 0.025
FEWEST_ROWS, FEWEST_LEVELS = 15, 8
BULK = 0.9  # of the rows. A column that only mends the fit in the others is no part of a formula
MOST_COLUMNS, MOST_CANDIDATES = 40, 8


def copies(x: np.ndarray, y: np.ndarray) -> dict[int, float]:
    """The columns that are the target again, in any unit or through any monotone function, each with its misfit."""
    misfits, twins = {}, set()
    for place in np.flatnonzero(np.abs(_standard(x).T @ _standard(y[:, None]))[:, 0] > 0.2).tolist():
        both = np.column_stack([x[:, place], y])[np.isfinite(x[:, place])]
        if len(np.unique(both[:, 0])) < min(FEWEST_LEVELS, len(np.unique(y))) or np.ptp(both[:, 1]) == 0:
            continue
        views = [both, pd.DataFrame(both).rank().to_numpy()] if len(both) >= FEWEST_ROWS else [both]
        misfit = min(np.sqrt(max(1 - np.corrcoef(view.T)[0, 1] ** 2, 0)) for view in views)
        if len(both) >= min(FEWEST_ROWS, len(y)):
            misfits[place] = float(misfit)
            if np.abs(both[:, 0] - both[:, 1]).mean() < 0.1 * y.std():
                twins.add(place)
    # Where a whole plant follows its load, the closest tags are no copies: only an exact one or a second meter is.
    crowded = sum(NEAR <= misfit < 3 * NEAR for misfit in misfits.values()) >= 2
    return {
        place: misfit
        for place, misfit in misfits.items()
        if misfit < (EXACT / 3 if crowded and place not in twins else NEAR)
    }


def combinations_giving(x: np.ndarray, y: np.ndarray) -> list[tuple[int, ...]]:
    """The pairs and triples of columns whose product, ratio, sum or difference is the target."""
    if len(y) < FEWEST_ROWS or len(np.unique(y)) < FEWEST_LEVELS or x.shape[1] < 2:
        return []
    found: list[tuple[int, ...]] = []
    with np.errstate(all="ignore"):
        sizeable = np.abs(y) > 0.05 * np.median(np.abs(y))  # rounding swamps the logarithm of a small value
        candidates = {*_promising(x, y), *_promising(np.log(np.abs(x[sizeable])), np.log(np.abs(y[sizeable])))}
        for members in sorted(candidates, key=lambda members: (len(members), members)):
            if any(set(smaller) < set(members) for smaller in found) or (misfit := _misfit(x[:, members], y)) > 1:
                continue
            fewer = combinations(members, len(members) - 1)
            if all(_misfit(x[:, part], y, BULK) > max(3 * misfit, 1) for part in fewer):
                found.append(members)
    return found


def _standard(x: np.ndarray) -> np.ndarray:
    """Centred columns of length one, with zero for a missing cell, so that their products are correlations."""
    finite = np.isfinite(x)
    x = np.where(finite, x, 0)
    x = np.where(finite, x - x.sum(axis=0) / np.maximum(finite.sum(axis=0), 1), 0)
    x /= np.maximum(np.abs(x).max(axis=0, initial=0), 1e-300)
    return x / np.maximum(np.linalg.norm(x, axis=0), 1e-300)


def _promising(x: np.ndarray, y: np.ndarray) -> Iterator[tuple[int, ...]]:
    """The pairs and triples that a linear fit likes best, from correlations alone."""
    x, y = _standard(x), _standard(y[:, None])[:, 0]
    columns = _shortlist(x, y)
    gram, with_y = x[:, columns].T @ x[:, columns], x[:, columns].T @ y
    for size in range(2, min(len(columns), 3) + 1):
        sets = np.array(list(combinations(range(len(columns)), size)))
        weights = np.linalg.solve(gram[sets[:, :, None], sets[:, None]] + 1e-9 * np.eye(size), with_y[sets, None])
        explained = np.sum(weights[..., 0] * with_y[sets], axis=1)
        for best in np.argsort(-explained)[:MOST_CANDIDATES]:
            if explained[best] > 0.6:
                yield tuple(map(int, columns[sets[best]]))


def _shortlist(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of a wide table, the columns most like the target, and those that best complete one of them."""
    if x.shape[1] <= MOST_COLUMNS:
        return np.arange(x.shape[1])
    with_y = x.T @ y
    leading = np.argsort(-np.abs(with_y))[: MOST_COLUMNS // 3]
    between = x[:, leading].T @ x
    gain = (with_y - between * with_y[leading, None]) ** 2 / np.maximum(1 - between**2, 1e-9)
    return np.union1d(leading, np.argsort(-gain, axis=1)[:, :2])


def _misfit(x: np.ndarray, y: np.ndarray, share: float = 1) -> float:
    """As a multiple of what is tolerated. A sum fits by chance more easily than one term does, and gets less room."""
    best = np.inf
    for terms in _forms(list(x.T)):
        design = np.column_stack([*terms, y])
        design = design[np.isfinite(design).all(axis=1)]
        if len(design) >= max(FEWEST_ROWS, len(y) / 4) and np.ptp(design[:, -1]) > 0:
            best = min(best, _unexplained(design, share) / (NEAR if len(terms) == 1 else EXACT))
    return best


def _unexplained(design: np.ndarray, share: float) -> float:
    """Of the last column's spread, when the others fit this share of the rows: least trimmed squares."""
    design = np.column_stack([np.ones(len(design)), _standard(design)])
    rows = np.ones(len(design), bool)
    for _ in range(1 if share == 1 else 5):
        errors = np.abs(design[:, -1] - design[:, :-1] @ np.linalg.lstsq(design[rows, :-1], design[rows, -1])[0])
        if share < 1:
            rows = errors <= np.quantile(errors, share)
    return float(np.sqrt(np.mean(errors[rows] ** 2)) / spread) if (spread := design[rows, -1].std()) else np.inf


def _forms(columns: list[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """The terms of each formula that is tried. Every term has a free factor, for the units."""
    yield columns
    for powers in product((1, -1), repeat=len(columns)):
        yield [np.prod([column**power for column, power in zip(columns, powers, strict=True)], axis=0)]
    if len(columns) == 2:
        for a, b in permutations(columns):
            yield from ([a, a * b], [a, a / b])  # as in outlet = inlet * (1 - removal)
    if len(columns) == 3:
        for place, c in enumerate(columns):
            a, b = columns[:place] + columns[place + 1 :]
            yield from ([a * b, c], [a / b, c], [b / a, c], [a * c, b * c], [a / c, b / c])
