"""Raw rows as the inputs of a response: numbers from -1 to 1, and each category as one input for each further level."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # its parts load on first use

from setpoint.common.columns import Columns, sources_of
from setpoint.common.timeline import Timeline
from setpoint.effects.properties import category_properties
from setpoint.predictor.encoding import Encoder

_STEADIER = 0.4  # the ratio's median relative change, over the decision's own
_TAIL = 0.002  # of the rows at either end, which do not set the range


def without_faults(raw: np.ndarray, text_sources: np.ndarray) -> np.ndarray:
    """A log's inputs, with the reading before in place of a gap, or of a lone reading far outside the usual range."""
    timeline = Timeline.unbroken(len(raw))
    raw = timeline.carry_forward(raw).copy()
    for values in (raw[:, column] for column in np.flatnonzero(~text_sources & np.isfinite(raw).any(axis=0))):
        low, high = np.nanquantile(values, [0.01, 0.99])
        outside = np.maximum(low - values, values - high) > (high - low) / 2
        values[outside & ~scipy.ndimage.median_filter(outside, 3, mode="mirror")] = np.nan
    return timeline.carry_forward(raw)


def with_ratios(raw: np.ndarray, columns: Columns, decisions: list[int]) -> Columns:
    """A decision that was kept in proportion to a condition, as a dose is to a flow, may well act by that ratio."""
    positive = [c for c in np.flatnonzero(~columns.text_sources).tolist() if np.fmin.reduce(raw[:, c]) > 0]
    logs, ratios = np.log(raw[np.isfinite(raw[:, positive]).all(axis=1)][:, positive]), {}
    changes = dict(zip(positive, np.diff(logs, axis=0).T, strict=True))
    others = [column for column in positive if column not in decisions]
    for decision in (column for column in decisions if column in changes and others and len(logs) > 1):
        moves = {other: np.median(np.abs(changes[decision] - changes[other])) for other in others}
        if moves[base := min(moves, key=moves.__getitem__)] < _STEADIER * np.median(np.abs(changes[decision])):
            ratios[f"{decision} / {base}"] = f"`{columns.sources[decision]}` / `{columns.sources[base]}`"
    return replace(columns, inputs=(*columns.inputs, *ratios), derived=columns.derived | ratios)


def without_properties(raw: np.ndarray, columns: Columns, asked_about: list[int]) -> Columns:
    """A category and its properties say the same, so one must go: not the one that the study names."""
    found = category_properties(raw, columns.text_sources).items()
    twins = {columns.sources[c if own in asked_about and c not in asked_about else own] for own, c in found}
    return replace(columns, inputs=tuple(name for name in columns.inputs if name not in twins))


@dataclass(frozen=True)
class Scaling:
    columns: Columns
    encoder: Encoder
    kept: np.ndarray  # of its features
    middle: np.ndarray
    half_range: np.ndarray

    @classmethod
    def fit(cls, raw: np.ndarray, columns: Columns) -> "Scaling":
        x = columns.to_inputs(raw)
        encoder = Encoder.fit(x, columns.categorical)
        z = encoder(x)[:, kept := _independent(encoder)]
        low, high = np.quantile(z, [_TAIL, 1 - _TAIL], axis=0)
        low, high = np.where(high > low, [low, high], [z.min(axis=0), z.max(axis=0) + 1e-9])
        return cls(columns, encoder, kept, (low + high) / 2, (high - low) / 2)

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """(inputs, rows)."""
        z = self.encoder(self.columns.to_inputs(raw))[:, self.kept]
        return np.ascontiguousarray(((z - self.middle) / self.half_range).T)

    @cached_property
    def reads(self) -> np.ndarray:
        """(inputs, sources): a mask of the raw columns behind each."""
        columns, reads = self.columns, np.zeros((len(self.middle), len(self.columns.sources)), bool)
        owners = [*self.encoder.numeric, *self.encoder.level_column]
        for row, place in zip(reads, (owners[each] for each in self.kept if owners), strict=False):
            behind = sources_of([columns.inputs[place]], columns.derived, [*columns.sources, *columns.derived])
            row[:] = np.isin(columns.sources, behind)
        return reads


def _independent(encoder: Encoder) -> np.ndarray:
    """All features but each category's first level, which the others imply. At least one."""
    is_first = np.diff(encoder.level_column, prepend=-1) != 0
    kept = np.flatnonzero(np.append(np.ones(len(encoder.numeric)), ~is_first))
    return kept if len(kept) else np.zeros(1, int)
