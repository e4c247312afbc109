"""From what a wall clock showed to moments in time, for files and for the rows that a model is given."""

from datetime import tzinfo

import numpy as np
import pandas as pd


def localise(clock: np.ndarray, zone: tzinfo | str) -> tuple[pd.Series, list[int]]:
    """NaT for a time that the zone skipped. Also the first row of each repeated hour whose pass cannot be told."""
    early, late = (
        pd.Series(clock).dt.tz_localize(zone, ambiguous=np.full(len(clock), summer), nonexistent="NaT")
        for summer in (True, False)
    )
    second, unsure = _second_pass(clock, ((early != late) & early.notna()).to_numpy())
    return early.mask(second, late), unsure


def _second_pass(clock: np.ndarray, twice: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """In the hour that comes twice, the rows after the clock steps back."""
    second, rows = np.zeros(len(clock), bool), np.flatnonzero(twice)
    steps = np.diff(clock[~np.isnat(clock)]).astype(int)
    newest_first = (steps < 0).sum() > (steps > 0).sum()
    apart = (np.diff(rows) > 1) | (np.abs(np.diff(clock[rows])) > np.timedelta64(1, "D"))
    unsure = []
    for run in np.split(rows, np.flatnonzero(apart) + 1) if len(rows) else ():
        run = run[::-1] if newest_first else run
        back = np.flatnonzero(np.diff(clock[run]).astype(int) < 0)
        # Hourly rows do not step back: one stamp has twice as many rows as its neighbour.
        neighbour = clock[run.min() - 1 if run.min() else min(run.max() + 1, len(clock) - 1)]
        around = clock[max(0, run.min() - len(run)) : run.max() + len(run) + 1]
        if len(back) == 1:
            second[run[back[0] + 1 :]] = True
        elif np.all(clock[run] == clock[run[0]]) and len(run) == 2 * np.sum(around == neighbour):
            second[run[len(run) // 2 :]] = True
        else:
            unsure.append(int(run[0]))
    return second, unsure
