"""The page's two charts, as SVG paths in a square that the browser stretches to fit."""

from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import median_filter

from setpoint.common.thresholds import ONE_SIDED_95

SIDE = 1000
CONTROL_LIMIT = 3  # standard deviations (Shewhart)
_AXIS_END = 5  # of the control chart; a larger error counts as this
_EWMA_WEIGHT = 0.1


@dataclass(frozen=True)
class Trace:
    """One target in the rows that are shown. Each array has a value, or NaN, for each row."""

    x: np.ndarray  # from 0 to 1
    starts: np.ndarray  # a mask of the rows after a gap
    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    measured: np.ndarray
    rejected: np.ndarray  # a mask

    @property
    def errors(self) -> np.ndarray:
        """Measured less predicted, in the standard deviations that the row's own interval implies."""
        error = self.measured - self.expected
        half_width = np.maximum(self.high - self.expected, self.expected - self.low)
        return error * ONE_SIDED_95 / np.maximum(half_width, 1e-300)


@dataclass(frozen=True)
class LiveChart:
    ticks: list[tuple[float, str]]  # percent from the top, and the label
    paths: dict[str, str]  # by their class in the style sheet, from the back to the front


def trend_chart(trace: Trace) -> LiveChart:
    """A lone wild measurement does not stretch the axis. It is drawn at the edge, and marked as out of control."""
    is_out = np.abs(trace.errors) > CONTROL_LIMIT
    is_wild, rows = trace.rejected.copy(), np.flatnonzero(np.isfinite(trace.errors))
    is_wild[rows] |= is_out[rows] & ~median_filter(is_out[rows], 3, mode="mirror")
    half_width = np.ma.median(np.ma.masked_invalid(trace.high - trace.low)) / 2
    shown = np.ma.masked_invalid([trace.expected, np.where(is_wild, np.nan, trace.measured)])
    edges = np.ma.masked_invalid([trace.low, trace.high])
    ends = (0.0, 1.0)
    if shown.count() and edges.count():
        ends = (
            min(shown.min(), max(edges.min(), shown.min() - half_width)),
            max(shown.max(), min(edges.max(), shown.max() + half_width)),
        )
    locator = MaxNLocator(5, steps=[1, 2, 5, 10])
    plot = _Plot(trace, np.array(locator.tick_values(*locator.nonsingular(*ends))))
    paths = {"band": plot.band(trace.low, trace.high), "line": plot.line(trace.expected)}
    marks = {"dots": ~is_out & ~trace.rejected, "out": is_out & ~trace.rejected, "rejected": trace.rejected}
    return LiveChart(plot.labels(), paths | {kind: plot.dots(trace.measured, own) for kind, own in marks.items()})


def control_chart(trace: Trace) -> LiveChart:
    """An individuals chart of the standardised error, with an exponential mean that shows a bias early."""
    errors, plot = trace.errors, _Plot(trace, np.array([-CONTROL_LIMIT, 0, CONTROL_LIMIT]), _AXIS_END - CONTROL_LIMIT)
    accepted, mean, level = np.isfinite(errors) & ~trace.rejected, np.full(len(errors), np.nan), 0.0
    for row in range(int(accepted.argmax()), len(errors)) if accepted.any() else ():
        level += _EWMA_WEIGHT * (np.clip(errors[row], -_AXIS_END, _AXIS_END) - level) if accepted[row] else 0.0
        mean[row] = level
    is_out = np.abs(errors) > CONTROL_LIMIT
    paths = {
        "limits": "".join(f"M0 {y:.0f}H{SIDE}" for y in plot.y(np.array([-CONTROL_LIMIT, CONTROL_LIMIT]))),
        "dots": plot.dots(errors, accepted & ~is_out),
        "line": plot.line(mean),
        "out": plot.dots(errors, accepted & is_out),
        "rejected": plot.dots(errors, trace.rejected),
    }
    return LiveChart(plot.labels(), paths)


@dataclass(frozen=True)
class _Plot:
    trace: Trace
    ticks: np.ndarray
    beyond: float = 0.0  # how far the axis runs past them

    def y(self, values: np.ndarray) -> np.ndarray:
        low, high = self.ticks[0] - self.beyond, self.ticks[-1] + self.beyond
        return SIDE * np.clip((high - values) / (high - low), 0, 1)

    def labels(self) -> list[tuple[float, str]]:
        places = (100 * self.y(self.ticks) / SIDE).round(1).tolist()
        return [(place, f"{tick + 0.0:.7g}") for place, tick in zip(places, self.ticks, strict=True)]

    def line(self, values: np.ndarray) -> str:
        return "".join(f"M{' '.join(self._points(values, run))}h0" for run in self._runs(values))

    def band(self, low: np.ndarray, high: np.ndarray) -> str:
        outlines = ([*self._points(high, run), *self._points(low, run[::-1])] for run in self._runs(low + high))
        return "".join(f"M{' '.join(outline)}Z" for outline in outlines)

    def dots(self, values: np.ndarray, rows: np.ndarray) -> str:
        """Lines without length: their round ends stay round when the square is stretched."""
        return "".join(f"M{point}h0" for point in self._points(values, np.flatnonzero(rows & np.isfinite(values))))

    def _points(self, values: np.ndarray, rows: np.ndarray) -> list[str]:
        return [f"{SIDE * x:.1f},{y:.0f}" for x, y in zip(self.trace.x[rows], self.y(values[rows]), strict=True)]

    def _runs(self, values: np.ndarray) -> list[np.ndarray]:
        """No line is drawn across a gap in time, or a row without a value."""
        rows = np.flatnonzero(np.isfinite(values))
        breaks = np.flatnonzero((np.diff(rows) > 1) | self.trace.starts[rows[1:]]) + 1
        return np.split(rows, breaks) if len(rows) else []
