"""Which rows are new, in a source that gives old ones again: a rewritten file, or a query that looks back."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

RECOGNISED_BY = 8  # rows in a run, whose contents mark the place that was reached


def identities(seconds: pd.Series, tags: pd.Series) -> pd.MultiIndex:
    """A row is its stamp and tag, and its rank among the rows that share them. So its cells may be corrected."""
    keys = pd.DataFrame({"seconds": seconds, "tag": tags.astype("str")})
    return pd.MultiIndex.from_frame(keys.assign(rank=keys.groupby(["seconds", "tag"], dropna=False).cumcount()))


def content_hashes(cells: pd.DataFrame) -> np.ndarray:
    """The same for a number and for its text, since the reader gives either."""
    parts = {}
    for name in sorted(cells):
        numbers = pd.to_numeric(cells[name], errors="coerce").astype(float)
        parts[name], parts[f"{name} text"] = numbers, cells[name].astype(object).where(numbers.isna()).fillna("")
    return pd.util.hash_pandas_object(pd.DataFrame(parts), index=False).to_numpy()


def first_new_row(rows: np.ndarray, last: np.ndarray, first: int, count: int) -> int:
    """For rows without stamps, by their hashes. 0 if they have nothing to do with the rows before.

    The file ended with the rows `last`, began with the row `first`, and had `count` rows.
    """
    if rows[0] == first:
        return count
    for size in range(min(RECOGNISED_BY, len(last), len(rows)), 0, -1):  # the oldest rows may have been dropped
        places = np.flatnonzero((sliding_window_view(rows, size) == last[-size:]).all(axis=1))
        if len(places) and (size == min(RECOGNISED_BY, len(last)) or places[0] == 0):
            return int(places[0]) + size
    return 0
