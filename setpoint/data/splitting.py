"""Which rows a model may see. One rule serves the test part, the folds and the rows that tell when to stop.

Rows that must stay together form a *unit*: a group, a set of identical inputs, or a single row. Units are lined up,
in their own order if that means something and shuffled if not, and every part is a stretch of that line.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.data.dataset import Dataset

SMALL_TABLE = 200  # below this, one test part is a lottery
FEWEST_UNITS = 3


@dataclass(frozen=True)
class Part:
    """Two masks over the dataset's rows."""

    seen: np.ndarray
    unseen: np.ndarray


@dataclass(frozen=True)
class Splitter:
    position: np.ndarray  # each row's unit, numbered by its place in the line
    measured: np.ndarray  # (rows, targets)
    sequential: bool  # neighbouring rows are alike, so parts are contiguous
    rule: str

    def blocks(self, rows: np.ndarray, count: int) -> np.ndarray:
        """A label below `count` for each of these rows, with about as many measurements under each; -1 elsewhere."""
        progress = self._progress(rows)
        labels = np.minimum(progress * count, count - 1).astype(int)
        if len(np.unique(labels[rows & self.measured.any(axis=1)])) < count:  # a few big units: go by their number
            order = np.searchsorted(units := np.unique(self.position[rows & self.measured.any(axis=1)]), self.position)
            labels = np.minimum(order, len(units) - 1) * min(count, len(units)) // len(units)
        return np.where(rows, labels, -1)

    def folds(self, rows: np.ndarray, count: int) -> list[Part]:
        labels = self.blocks(rows, count)
        if labels.max() == 0:  # one unit: nothing better is left than to cut it
            labels = np.where(rows, (np.cumsum(rows) - 1) * count // rows.sum(), -1)
        folds = [labels == label for label in np.unique(labels[rows])]
        return [Part(rows & ~self._with_margin(fold), fold) for fold in folds]

    def last_share(self, share: float, rows: np.ndarray) -> Part:
        units = np.unique(self.position[rows & self.measured.any(axis=1)])
        first_unseen = self.position[self._progress(rows) >= 1 - share].min(initial=units[-1])
        unseen = self.position >= np.clip(first_unseen, units[1], units[-1])
        return Part(rows & ~unseen, rows & unseen)

    def _progress(self, rows: np.ndarray) -> np.ndarray:
        """How far along the line the middle of each row's unit lies, counted in the rarest target's measurements."""
        rarest = self.measured[:, self.measured[rows].sum(axis=0).argmin()]
        sizes = np.bincount(self.position, weights=rows & rarest)
        return ((np.cumsum(sizes) - sizes / 2) / max(sizes.sum(), 1))[self.position]

    def _with_margin(self, fold: np.ndarray) -> np.ndarray:
        """The fold and the rows beside it, which in a sequence are near copies of its own."""
        margin = min(int(fold.sum()) // 25, 50) if self.sequential else 0
        passed = np.concatenate([[0], np.cumsum(np.pad(fold, margin))])
        return passed[2 * margin + 1 :] > passed[: len(fold)]


@dataclass(frozen=True)
class Plan:
    splitter: Splitter
    tests: list[Part]  # one, or for a small table enough to score every row once
    folds: int

    @property
    def out_of_fold(self) -> bool:
        return len(self.tests) > 1

    @property
    def tested(self) -> np.ndarray:
        return np.any([part.unseen for part in self.tests], axis=0)

    @property
    def description(self) -> str:
        if self.out_of_fold:
            return f"Every row is scored by a model that was chosen and fitted without it; {self.splitter.rule}."
        where = "The last rows are" if self.splitter.sequential else "A random part is"
        return f"{where} kept unseen and scored once; {self.splitter.rule}."


def plan_split(dataset: Dataset, test_share: float, folds: int | None, seed: int) -> Plan:
    splitter = _splitter(dataset, seed)
    measurements = splitter.measured.sum(axis=0).min()
    units = len(np.unique(splitter.position[dataset.measured]))
    if units < FEWEST_UNITS:
        what = "groups (data.group)" if dataset.groups is not None else "different combinations of inputs"
        raise InputError(f"The table has {units} {what}; training, validating and testing need {FEWEST_UNITS}.")
    everything = np.ones(len(dataset.y), bool)
    if measurements < SMALL_TABLE:
        tests = splitter.folds(everything, 5 if measurements >= 20 else 10)
    else:
        tests = [splitter.last_share(test_share, everything)]
    for place, target in enumerate(dataset.targets):
        if min(splitter.measured[part.seen, place].sum() for part in tests) < 2:
            raise InputError(f"'{target}' is measured in too narrow a stretch of the table to be trained and tested.")
    return Plan(splitter, tests, folds or _usual_folds(dataset.measured.sum(), dataset.ordered))


def _usual_folds(rows: int, ordered: bool) -> int:
    """The fewer the rows, the more each fold misses those that it is denied. A small table repeats its whole search."""
    if ordered:  # dynamic models cost several times as much
        return 5 if rows < 3000 else 4 if rows < 6000 else 3
    return 5 if rows < SMALL_TABLE else 8 if rows < 2000 else 5 if rows < 15_000 else 3


def _splitter(dataset: Dataset, seed: int) -> Splitter:
    sequential = dataset.ordered
    if dataset.groups is not None:
        units, rule = dataset.groups, "each group stays on one side"
    elif dataset.ordered:
        units, rule = np.arange(len(dataset.y)), "parts are stretches of time"
    else:
        units = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(dataset.x, copy=False), index=False))[0]
        sequential = neighbours_are_alike(dataset)
        rule = "neighbouring rows are alike, so parts are contiguous" if sequential else "equal inputs stay together"
    position = units if sequential else np.random.default_rng(seed).permutation(units.max() + 1)[units]
    return Splitter(position, np.isfinite(dataset.y), sequential, rule)


def neighbours_are_alike(dataset: Dataset) -> bool:
    """Whether rows follow a hidden clock or come in series, as opposed to being independent or a sorted design."""
    inputs = pd.DataFrame(dataset.x[:20_000]).ffill().bfill().dropna(axis=1)
    levels = inputs.nunique()
    if np.log(levels).sum() <= np.log(1.5 * len(inputs.drop_duplicates())) and (levels > 1).sum() > 1:
        return False  # a grid, whatever order its runs are listed in
    steps = inputs.diff().iloc[1:]
    unsorted = inputs.loc[:, (steps > 0).any() & (steps < 0).any()]
    if unsorted.empty:
        return False
    of_inputs = _persistence(unsorted)
    of_targets = _persistence(pd.DataFrame(dataset.y[:20_000]))
    return bool(of_inputs.mean() > 0.75 or (of_inputs.max() > 0.8 and of_targets.max() > 0.6))


def _persistence(frame: pd.DataFrame) -> pd.Series:
    """About 1 for a column whose neighbouring rows agree, about 0 for independent rows. Ranks keep spikes out of it."""
    ranks = frame.rank()
    return 1 - ranks.diff().pow(2).mean() / (2 * ranks.var())
