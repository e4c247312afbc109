"""What is no fault in a table, but matters to whoever edits its study."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from setpoint.common.wording import count, quoted
from setpoint.data.dataset import Dataset
from setpoint.data.splitting import SMALL_TABLE
from setpoint.data.table import Table

COLLINEAR = 0.99  # a correlation
MOST_COLLINEAR = 6
RARE = 10  # rows
LONGEST_LAG, MOST_ROWS = 60, 20_000


def remarks(table: Table, dataset: Dataset, inputs: pd.DataFrame, targets: pd.DataFrame) -> Iterator[str]:
    if (files := table.places["file"].nunique()) > 1:
        order = " They have no stamps, so gaps cannot be seen." if dataset.ordered and not dataset.clock else ""
        yield f"{files} files are pooled, which is right only if they describe one process.{order}"
    if (rows := int(dataset.measured.sum())) < SMALL_TABLE:
        yield f"With {count(rows, 'measured row')}, every row is scored out of fold, and simple models are preferred."
    numbers = inputs.select_dtypes("number")
    varies = {name: int((cells.dropna() != cells.median()).sum()) for name, cells in numbers.items()}
    if rare := [name for name in numbers if varies[name] <= min(RARE, len(numbers) / 100)]:
        yield f"Little can be learnt about {quoted(rare)}: each leaves its usual value in {RARE} rows or fewer."
    x, y = (_scaled(frame.head(MOST_ROWS)) for frame in (numbers, targets))
    yield from islice(_collinear(list(numbers), x), MOST_COLLINEAR)
    for target, values in zip(targets, y.T, strict=True):
        measured = targets[target].head(MOST_ROWS).notna().to_numpy()
        if numbers.shape[1] and measured.any():
            yield from _closest(target, values, list(numbers), x, measured.sum(), dataset.ordered)


def _scaled(frame: pd.DataFrame) -> np.ndarray:
    return ((frame - frame.mean()) / frame.std(ddof=0)).fillna(0).to_numpy(float)


def _collinear(names: list[str], x: np.ndarray) -> Iterator[str]:
    alike, free = np.abs(x.T @ x) > COLLINEAR * len(x), np.ones(len(names), bool)
    for place, name in enumerate(names):
        if free[place] and len(others := np.flatnonzero(alike[place] & free & (np.arange(len(names)) != place))):
            free[[place, *others]] = False
            yield f"'{name}' moves as one with {quoted(names[other] for other in others)}; they cannot be set apart."


def _closest(target: str, y: np.ndarray, names: list[str], x: np.ndarray, rows: int, ordered: bool) -> Iterator[str]:
    lags = range(min(LONGEST_LAG, len(y) // 20) + 1 if ordered else 1)
    strength = np.abs([y[lag:] @ x[: len(y) - lag] for lag in lags]) / rows
    if same := [name for name, now in zip(names, strength[0], strict=True) if now > COLLINEAR]:
        yield (
            f"'{target}' correlates beyond {COLLINEAR} with {quoted(same)}. "
            "Remove any that is a second reading of it, or that you will not have when you predict."
        )
    lag, place = np.unravel_index(strength.argmax(), strength.shape)
    if strength[lag, place] > strength[0, place] + 0.15:
        yield f"'{target}' follows '{names[place]}' most closely {count(int(lag), 'row')} later, so history matters."
