"""The columns that `predict` and a stream give."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from setpoint.common.names import matches, unused_name
from setpoint.predictor.quality import INPUT_FAULT, QUALITIES

_QUALITIES = pd.array(QUALITIES, dtype="str")
Label = Hashable | None


@dataclass(frozen=True)
class OutputColumns:
    """*Results* are as `Prediction.side_by_side` gives them. A column that setpoint adds gives way to the user's."""

    targets: tuple[str, ...]
    time: str | None

    @cached_property
    def numbers(self) -> list[str]:
        return [target + suffix for target in self.targets for suffix in ("", "_low", "_high")]

    @cached_property
    def quality(self) -> str:
        return self._unused("quality")

    @cached_property
    def measured(self) -> list[str]:
        return [self._unused(f"{target}_measured") for target in self.targets]

    @cached_property
    def refused(self) -> np.ndarray:
        """The results of a row that gets no number."""
        return np.array([np.nan] * len(self.numbers) + [False, INPUT_FAULT])

    def labels(self, given: Iterable[Hashable]) -> tuple[Label, list[Label]]:
        """What the time and each target are called among these, if they are there."""
        return _labels(self, tuple(given))

    def table(self, results: np.ndarray, frame: pd.DataFrame, measured: np.ndarray) -> pd.DataFrame:
        time, targets = self.labels(frame.columns)
        shown = [place for place, label in enumerate(targets) if label is not None]
        columns: list[Any] = [results[None, :, -2] == 1, _QUALITIES.take(results[:, -1].astype(int))]
        names = [*self.numbers, "in_domain", self.quality]
        if self.time and time is not None:
            stamps = frame.iloc[:, list(frame.columns).index(time)]
            columns.append(
                stamps.to_numpy(copy=True)[None] if isinstance(stamps.dtype, np.dtype) else stamps.array.copy()
            )
            names.append(self.time)
        blocks = [(column, np.array([place])) for place, column in enumerate(columns, len(self.numbers))]
        places = np.append(np.arange(len(self.numbers)), len(names) + np.arange(len(shown)))
        blocks.append((np.vstack([results.T[self._order], measured.T[shown]]), places))
        header = _header((*names, *(self.measured[place] for place in shown)))
        return create_dataframe_from_blocks(blocks, frame.index.view(), header.view())

    def mapping(self, results: np.ndarray, row: Mapping[Any, Any], measured: np.ndarray) -> dict[str, Any]:
        """`table` for one row."""
        time, targets = self.labels(row)
        found: dict[str, Any] = dict(zip(self.numbers, results[self._order].tolist(), strict=True))
        found |= {"in_domain": bool(results[-2]), self.quality: QUALITIES[int(results[-1])]}
        if self.time and time is not None:
            found[self.time] = row[time]
        shown = zip(self.measured, measured.tolist(), targets, strict=True)
        return found | {name: value for name, value, label in shown if label is not None}

    @cached_property
    def _order(self) -> np.ndarray:
        return np.arange(len(self.numbers)).reshape(3, -1).T.ravel()

    def _unused(self, name: str) -> str:
        return unused_name(name, {*self.numbers, self.time or ""})


@lru_cache(16)
def _labels(layout: OutputColumns, given: tuple[Hashable, ...]) -> tuple[Label, list[Label]]:
    by_text = {str(label): label for label in given}

    def label_of(name: str | None) -> Label:
        return by_text[found[0]] if name and (found := matches(name, list(by_text))) else None

    return label_of(layout.time), [label_of(target) for target in layout.targets]


@lru_cache(16)
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)
