"""Measurements of rows that the stream has passed already."""

import numpy as np
import pandas as pd

from setpoint.common.names import matches
from setpoint.common.timeline import to_seconds
from setpoint.predictor.stream import Stream


def nearest_rows(stream: Stream, rows: pd.DataFrame, time: str | None) -> np.ndarray:
    """The kept row of each, or -1: the nearest within a step. Rows without stamps are the last ones, in their order."""
    kept, clock = stream.kept.seconds, stream.predictor.clock
    found = [name for name in matches(time or "", list(rows)) if rows[name].dtype.kind == "M"]
    if not time:
        return np.maximum(np.arange(len(kept) - len(rows), len(kept)), -1)
    if not (found and clock):
        return np.full(len(rows), -1)
    by_stamp = pd.Series(np.arange(len(kept)), kept)[np.isfinite(kept)]
    by_stamp = by_stamp[~by_stamp.index.duplicated()].sort_index()
    stamps = np.nan_to_num(to_seconds(rows[found[0]]), nan=-1e18)
    return np.append(by_stamp, -1)[by_stamp.index.get_indexer(stamps, "nearest", tolerance=clock.step)]


def hand_in(stream: Stream, rows: pd.DataFrame, places: np.ndarray, may_correct: bool = True) -> int:
    """Give the stream those results in `rows` that it lacks, or has otherwise; and say how many that were."""
    predictor, kept, handed = stream.predictor, stream.kept, 0
    for target, values in enumerate(predictor.measurements(rows).T):
        results = pd.Series(values, places)[(places >= 0) & np.isfinite(values)]
        results = results[~results.index.duplicated()]
        known = kept.measured[results.index.to_numpy(int), target]
        for place, value in results[np.isnan(known) | (may_correct & ~np.isclose(results, known, 1e-9, 0))].items():
            if np.isfinite(kept.seconds[place]):
                stream.measure(
                    pd.Timestamp(kept.seconds[place], unit="s", tz="UTC"), {predictor.targets[target]: value}
                )
            elif np.isnan(kept.seconds).all():
                stream.measure(int(stream.rows - len(kept.seconds) + place), {predictor.targets[target]: value})
            handed += 1
    return handed
