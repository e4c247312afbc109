"""The conditions that a study leaves free, as they really were, and what they add to each target at any setting."""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import evenly, with_ones
from setpoint.effects.scatter import DRAWS
from setpoint.effects.surfaces import Surface
from setpoint.predictor.encoding import Encoder

_RECENT_SHARE, _FEWEST_RECENT, _MOST_ROWS = 0.5, 1000, 2000
_MOST_SETTINGS = 24
_BLOCKS, _FEW_CROSSINGS = 25, 2  # of the middle of its range, by the means of so many blocks of the recent rows
_FEWEST_VALUES, _COMMONEST_SHARE, _TIED = 20, 0.1, 0.5


def recent_rows(eligible: np.ndarray, is_log: bool) -> np.ndarray:
    rows = np.flatnonzero(eligible)
    rows = rows[-max(int(_RECENT_SHARE * len(rows)), _FEWEST_RECENT) :] if is_log else rows
    return rows[evenly(len(rows), _MOST_ROWS)]


def drifting(recent: np.ndarray, columns: list[int]) -> list[int]:
    """Those that do not come back, such as an age or a setting that was changed once: only their present counts."""
    blocks = np.array_split(np.ma.masked_invalid(recent[:, columns]), min(_BLOCKS, len(recent)))
    means = np.ma.array([block.mean(axis=0) for block in blocks])
    crossings = np.diff((means > (means.min(axis=0) + means.max(axis=0)) / 2).filled(False), axis=0).sum(axis=0)
    return [column for column, count in zip(columns, crossings, strict=True) if count <= _FEW_CROSSINGS]


def uncontrolled(raw: np.ndarray, candidates: list[int], decisions: list[int]) -> list[int]:
    """In a table that is no log, those that nobody chose: they hardly repeat, and are no part of a recipe."""
    found, known = [], with_ones(np.nan_to_num(raw[:, decisions]))
    for column in candidates:
        rows = np.isfinite(values := raw[:, column])
        counts = np.unique(values[rows], return_counts=True)[1]
        if len(counts) >= _FEWEST_VALUES and counts.max() < _COMMONEST_SHARE * rows.sum():
            left = values[rows] - known[rows] @ np.linalg.lstsq(known[rows], values[rows])[0]
            found += [column] * bool(left.var() > _TIED * values[rows].var())
    return found


@dataclass(frozen=True)
class FreeConditions:
    columns: list[int]
    given: list[int]  # numeric conditions that the study sets; the free ones keep their linear relation with them
    slopes: np.ndarray  # (given, columns)
    usual: np.ndarray  # a raw row: the middle of the recent ones
    seen: np.ndarray  # (2, columns)
    swings: dict[int, np.ndarray]  # of each number, from its middle to its 5th and its 95th percentile

    @classmethod
    def of(cls, recent: np.ndarray, columns: list[int], given: list[int], text_sources: np.ndarray) -> "FreeConditions":
        usual = np.ma.median(np.ma.masked_invalid(recent), axis=0).filled(np.nan)
        for column in np.flatnonzero(text_sources):
            codes, counts = np.unique(recent[:, column], return_counts=True)
            usual[column] = codes[counts.argmax()]
        given = [column for column in given if not text_sources[column]]
        away = np.nan_to_num(recent - usual)
        slopes = np.linalg.lstsq(with_ones(away[:, given]), away[:, columns] * ~text_sources[columns])[0][:-1]
        seen = np.array([np.fmin.reduce(recent[:, columns]), np.fmax.reduce(recent[:, columns])])
        ends = np.quantile(away[:, columns] - away[:, given] @ slopes, [0.05, 0.95], axis=0).T
        swings = {column: own for column, own in zip(columns, ends, strict=True) if not text_sources[column]}
        return cls(columns, given, slopes, usual, seen, swings)

    def under(self, settings: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The settings, with the free conditions of these rows. Either may be a single row."""
        raw = np.broadcast_to(settings, np.broadcast_shapes(settings.shape, rows.shape)).copy()
        shift = np.nan_to_num(settings[..., self.given] - rows[..., self.given]) @ self.slopes
        raw[..., self.columns] = np.clip(rows[..., self.columns] + shift, *self.seen)
        return raw


@dataclass(frozen=True)
class Variation:
    """Replayed at some real settings, and taken to be linear in the settings between them."""

    columns: list[int]  # the decisions, and the conditions that the study sets
    encoder: Encoder
    weights: np.ndarray  # (targets, features and 1, draws)

    @classmethod
    def of(
        cls,
        surface: Surface,
        free: FreeConditions,
        settings: np.ndarray,
        columns: list[int],
        text_sources: np.ndarray,
        felt: list[np.ndarray],
    ) -> "Variation":
        """`felt` holds, for each target, the recent rows as they reached it."""
        encoder = Encoder.fit(settings[:, columns], text_sources[columns])
        features = encoder(settings[:1, columns]).shape[1]
        settings = settings[evenly(len(settings), min(4 * features + 4, _MOST_SETTINGS))]
        design, weights = with_ones(encoder(settings[:, columns])), []
        for target, rows in enumerate(felt if free.columns else ()):
            order = np.argsort(surface.mean(free.under(settings[len(settings) // 2], rows), target))
            rows = rows[order[((np.arange(DRAWS) + 0.5) * len(order) / DRAWS).astype(int)]]
            runs = np.vstack([free.under(setting, np.vstack([free.usual, rows])) for setting in settings])
            means = surface.mean(runs, target).reshape(len(settings), -1)
            ridge = np.diag([*[0.3] * features, 0])
            changes = np.nan_to_num(means[:, 1:] - means[:, :1])
            weights.append(np.linalg.solve(design.T @ design + ridge, design.T @ changes))
        return cls(columns, encoder, np.array(weights) if weights else np.zeros((len(felt), features + 1, DRAWS)))

    def features(self, raw: np.ndarray) -> np.ndarray:
        return self.encoder(raw[:, self.columns])

    def draws(self, features: np.ndarray, target: int) -> np.ndarray:
        """(rows, draws): the target's change from its value under the usual conditions."""
        return with_ones(features) @ self.weights[target]

    def means(self, features: np.ndarray) -> np.ndarray:
        return with_ones(features) @ self.weights.mean(axis=2).T
