"""The newest predictions, one for each row of the table: what the page draws."""

import numpy as np
import pandas as pd

from setpoint.common.timeline import to_seconds
from setpoint.following.journal import Journal
from setpoint.predictor.stream import Stream

SHOWN_ROWS = 2_000


class Trend:
    def __init__(self, log: Journal, stream: Stream, time: str | None, zone: str | None) -> None:
        """It goes on from the log, in which the readings of one step repeat its prediction."""
        rows, self._time = log.newest(10 * SHOWN_ROWS), time
        if time in rows and len(rows := rows[rows[time].notna()].drop_duplicates(time)):
            is_zoned = pd.Timestamp(rows[time].iloc[-1]).tz is not None
            stamps = pd.to_datetime(rows[time], format="ISO8601", utc=True).dt.as_unit("us")
            rows[time] = stamps.dt.tz_convert((zone or "UTC") if is_zoned else None)
        self.rows = pd.DataFrame()
        self.add(rows if set(stream.predictor.outputs) <= set(rows) else rows[:0])

    def add(self, predictions: pd.DataFrame) -> None:
        """Without the rows that came out of order."""
        rows = pd.concat([part for part in (self.rows, predictions) if len(part)] or [predictions], ignore_index=True)
        seconds = self._seconds(rows)
        in_order = ~(seconds < np.fmax.accumulate(seconds)) & (np.isfinite(seconds) | np.isnan(seconds).all())
        self.rows = rows[in_order][-SHOWN_ROWS:].reset_index(drop=True)

    def at(self, seconds: np.ndarray) -> np.ndarray:
        """The place of the row with each stamp, or -1."""
        places = pd.Series(np.arange(len(self.rows)), self._seconds(self.rows))
        places = places[~places.index.duplicated() & places.index.notna()]
        return places.reindex(seconds).fillna(-1).to_numpy(int)

    def with_late_results(self, stream: Stream) -> pd.DataFrame:
        """The log holds what was known when a row was written. The stream has what has come since."""
        rows, kept = self.rows.copy(), stream.kept
        by_count = np.arange(len(rows) - len(kept.seconds), len(rows))
        places = self.at(kept.seconds) if np.isfinite(kept.seconds).any() else by_count
        for name, values in zip(stream.predictor.layout.measured, kept.measured.T, strict=True):
            if (known := (places >= 0) & np.isfinite(values)).any():
                rows.loc[places[known], name] = values[known]
        return rows

    def _seconds(self, rows: pd.DataFrame) -> np.ndarray:
        has_stamps = self._time in rows and rows[self._time].dtype.kind == "M"
        return to_seconds(rows[self._time]) if has_stamps else np.full(len(rows), np.nan)
