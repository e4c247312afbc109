"""How a table's rows hang together: in time, in batches, or in blocks of one recipe."""

import numpy as np
import pandas as pd

from setpoint.data import name_hints
from setpoint.data.dataset import Dataset
from setpoint.data.quality.times import looks_like_stamps
from setpoint.data.splitting import neighbours_are_alike

FEWEST_GROUPS = 5
SHORTEST_SERIES = 50  # rows; in fewer, a trend may as well be a sorted design


def change_rates(frame: pd.DataFrame) -> pd.Series:
    """For each column, the share of rows that differ from the row before."""
    return _changes(frame).mean()


def stamp_column(frame: pd.DataFrame) -> str | None:
    """The column with the finest stamps. Dates that were left as text count, so that the reader says what it needs."""
    stamps = [name for name, cells in frame.items() if looks_like_stamps(cells)]
    return max(stamps, key=lambda name: frame[name].nunique(), default=None)


def even_clock(frame: pd.DataFrame) -> str | None:
    """The first column that rises by the same amount from row to row."""
    for name, cells in frame.select_dtypes("number").items():
        steps = cells.diff().iloc[1:]
        if (
            len(steps) >= SHORTEST_SERIES
            and (steps > 0).all()
            and np.isclose(steps, steps.median(), 0.02).mean() > 0.98
        ):
            return name
    return None


def label_column(frame: pd.DataFrame) -> str | None:
    """A column that names batches or papers, each with several rows."""
    for name, cells in frame.items():
        whole = cells.dtype.kind != "f" or (cells.dropna() % 1 == 0).all()
        measures = name_hints.says(name, name_hints.OPERATING | name_hints.AMOUNT)
        if name_hints.says(name, name_hints.LABEL) and whole and not measures and _makes_groups(frame[[name]]):
            return name
    return None


def recipe_columns(inputs: pd.DataFrame) -> tuple[str, ...]:
    """The columns that stand still through a block of rows and then change together, as in a table from papers."""
    changes = _changes(inputs)
    still = changes.loc[:, changes.mean() < 0.3]
    at_once = still.sum(axis=1)
    if still.shape[1] < max(3, 0.6 * inputs.shape[1]) or not at_once[at_once > 0].mean() >= 1.5:
        return ()
    recipe = [name for name in still if not name_hints.says(name, name_hints.OPERATING)]
    recipe = recipe if len(recipe) > 1 and _makes_groups(inputs[recipe]) else list(still)
    return tuple(recipe) if _makes_groups(inputs[recipe]) else ()


def why_in_time_order(dataset: Dataset, clock: str | None, in_blocks: bool) -> str | None:
    """The evidence that rows without stamps are a time series, if there is any."""
    if len(dataset.y) < SHORTEST_SERIES:
        return None
    if clock and name_hints.says(clock, name_hints.CLOCK):
        return f"'{clock}' rises evenly, like a clock"
    if in_blocks:
        return None
    # A run number rises evenly too, but the result of one run does not carry over into the next.
    if clock and max(pd.Series(y).dropna().autocorr() for y in dataset.y.T) > 0.8:
        return f"'{clock}' rises evenly, like a clock"
    return "each row is much like the one before" if neighbours_are_alike(dataset) else None


def _changes(frame: pd.DataFrame) -> pd.DataFrame:
    filled = frame.ffill().bfill()
    return (filled.ne(filled.shift()) & filled.notna()).iloc[1:]


def _makes_groups(labels: pd.DataFrame) -> bool:
    return FEWEST_GROUPS <= len(labels.drop_duplicates()) <= len(labels) / 2
