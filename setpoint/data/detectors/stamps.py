"""Faults of the time column. Stamps are seconds, in rising order."""

import numpy as np
import pandas as pd

from setpoint.predictor.timeline import GAP, usual_step

_DATE = r"\d{1,4}[-./](?:\d{1,2}|[A-Za-z]{3,})[-./]\d{2,4}"
_CLOCK = r"\d{1,2}:[0-5]\d"
# Also in a spelling that the reader cannot take, so that it gets to say what it needs.
_LIKE_A_STAMP = rf"\W*{_DATE}(?:[ T].*)?|.{{0,25}}(?:{_CLOCK}:[0-5]\d|(?:{_DATE}|\d{{4}})\D{{1,4}}{_CLOCK}).{{0,25}}"


def looks_like_stamps(cells: pd.Series) -> bool:
    """A time of day that keeps coming back, such as 1:30:00 for the length of a run, is a setting."""
    if cells.dtype.kind != "O":
        return cells.dtype.kind == "M"
    first = cells[:1000].dropna().head(200).astype(str)
    if first.str.fullmatch(rf"{_CLOCK}(?::[\d.,]+)?(?: ?[AaPp][Mm])?").mean() > 0.9:
        return first.nunique() >= min(24, 0.9 * len(first)) and len(first) > 8
    return bool(first.str.fullmatch(_LIKE_A_STAMP).mean() > 0.9)


def after_gap(seconds: np.ndarray) -> np.ndarray:
    return np.diff(seconds, prepend=seconds[:1]) > GAP * usual_step(seconds)


def repeated(seconds: np.ndarray) -> np.ndarray:
    """The rows whose stamp is that of the row before."""
    return np.diff(seconds, prepend=np.nan) == 0


def duplicated(seconds: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    """The rows that repeat an earlier row in every cell, as where two exports overlap."""
    mask = repeated(seconds)
    sharing = np.flatnonzero(mask | np.roll(mask, -1))
    mask[sharing] = frame.iloc[sharing].duplicated().to_numpy()
    return mask
