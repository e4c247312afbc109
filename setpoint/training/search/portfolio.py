"""The models that `kind: auto` tries, with settings that suit the table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from setpoint.models.registry import KINDS
from setpoint.predictor.encoding import AsinhTransform
from setpoint.predictor.history import MOST_FEATURES
from setpoint.study.model import PREPARATION, Model
from setpoint.training.data import TrainingData
from setpoint.training.limits import presses_on_its_ends

EFFORTS = {"quick": 0.35, "normal": 1.0, "thorough": 3.0}
FEWEST_ROWS_FOR_NETWORKS, FEWEST_ROWS_FOR_DYNAMICS = 30, 60
FEWEST_INPUTS_TO_SCREEN = 12
MOST_ROWS_FOR_KERNELS, MOST_CELLS = 6000, 6_000_000
SHORT_MEMORY, LONGEST_MEMORY = 16, 70
SHORT_RECORD, MOST_RESPONSES = 500, 120
_TARGET_COST = 6  # a target's transfer functions cost as much as so many more inputs


@dataclass(frozen=True)
class Entry:
    model: Model
    complexity: float  # from 0 to 1: on a short table, it raises the model's error in the blend
    averaged: int = 1  # how many fits are averaged in each fold, as its members will be


class Portfolio:
    def __init__(self, model: Model, training_data: TrainingData, rows: np.ndarray) -> None:
        dataset, self.is_series = training_data.dataset, training_data.splitter.sequential
        self.base, self.effort = model, EFFORTS[model.effort]
        y = dataset.y[rows & dataset.measured]
        self.rows, self.targets, self.inputs = len(y), y.shape[1], dataset.x.shape[1]
        self.skewed = AsinhTransform.fit(y) is not None
        self.bounded = self.rows <= MOST_ROWS_FOR_KERNELS and presses_on_its_ends(y)
        self.ordered = dataset.ordered and self.rows >= FEWEST_ROWS_FOR_DYNAMICS and not model.average_repeats
        # No memory is longer than a typical unbroken run, or than a small part of the table.
        reach = min(2 * np.quantile(dataset.timeline.age[rows], 0.75), rows.sum() / 10)
        # A longer one would let a model pass off drift as a slow response. Recurrent members cover slow plants.
        self.memory = int(np.clip(min(reach, np.sqrt(SHORT_MEMORY * reach)), 2, LONGEST_MEMORY))
        self.ordered &= reach >= 2

    def scouts(self) -> list[Entry]:
        """Cheap models with and without memory. Their errors tell which kind deserves the rest of the work."""
        entries = [self._entry(kind, 0.2, members=1) for kind in ("ridge", "pls")]
        entries.append(self._entry("polynomial", 1, members=1))
        if self.rows >= FEWEST_ROWS_FOR_NETWORKS:
            entries.append(self._network([48, 48, 48], "relu", 1, unskew="inputs"))
        if self.inputs >= FEWEST_INPUTS_TO_SCREEN:
            entries += [self._screened(entries[-1])]
        if self.ordered:
            lengths = sorted({min(self.memory, SHORT_MEMORY), self.memory})
            entries += [self._entry("ridge", 0.3, members=1, memory=length) for length in lengths]
            entries += self._transfer_function(0.1, curved=True)
            entries.append(self._network([32, 32], "relu", 8, memory=self.memory))
        return entries

    def static(self, screen: bool) -> list[Entry]:
        entries = []
        if self.rows <= MOST_ROWS_FOR_KERNELS and self.rows * self.targets <= 2 * MOST_ROWS_FOR_KERNELS * self.effort:
            drift = {"drift": True} if self.is_series else {}
            entries.append(self._entry("gaussian-process", 0, members=1, unskew="inputs", **drift))
            if self.rows <= 2000 * self.effort:
                # A drift also swallows an effect that comes late, so a series gets one process without.
                others = [view | drift for view in self._target_views] + [{"unskew": "inputs"}] * self.is_series
                entries += [self._entry("gaussian-process", 0.2, members=1, **each) for each in others]
        if self.rows >= FEWEST_ROWS_FOR_NETWORKS:
            entries += [self._trees("extra-trees", 120), self._trees("boosting", 500)]
            entries.append(self._network([24, 24], "tanh", 0.03, work=3, unskew="inputs"))
            if self.effort >= 1:
                # On a short table, a rate that stays high finds a flatter minimum, with errors unlike the others'.
                rate = {"learning_rate": 0.02} if self.rows <= MOST_ROWS_FOR_KERNELS else {}
                view = [{"unskew": "inputs"}, *self._target_views][-1]
                entries.append(self._network([48, 48], "relu", 0.25, **view, **rate))
        return list(map(self._screened, entries)) if screen else entries

    def dynamic(self) -> list[Entry]:
        entries = [*self._transfer_function(0), self._narx([], 0.4), self._recurrent(16, 1600, 0.5)]
        if self.rows > SHORT_RECORD:
            entries.append(self._narx([5], 1))
        if self.effort >= 1:
            entries.append(self._recurrent(16, 2000 * np.clip(self.rows * self.targets / 3000, 1, 6) ** 0.5, 0.1))
        if self.effort >= 1 and self.rows * self.targets**2 <= 40_000 * self.effort:  # beyond, two nodes are too few
            entries.append(self._narx([2], 0.7))
        if self.effort > 1:
            entries += [self._narx([10], 1), self._recurrent(32, 2500, 0.3)]
            entries.append(self._trees("boosting", 300, memory=min(self.memory, SHORT_MEMORY)))
        return entries

    @property
    def _target_views(self) -> list[dict[str, Any]]:
        """The transforms under which the targets may be simpler."""
        return [{"unskew": "all"}] * self.skewed + [{"unskew": "inputs", "proportion": True}] * self.bounded

    def _screened(self, entry: Entry) -> Entry:
        return replace(entry, model=entry.model.changed(screen=True))

    def _entry(self, kind: str, complexity: float, averaged: int = 1, **settings: Any) -> Entry:
        features = min(12 * self.inputs, MOST_FEATURES) if "memory" in settings else self.inputs
        most = int(MOST_CELLS * self.effort / max(features, 20))
        settings |= {"rows": most} if most < self.rows and not KINDS[kind].recurrent else {}
        own = self.base.model_dump(exclude_unset=True, include=PREPARATION)
        return Entry(Model(kind=kind, **{"fill": "linear"} | settings | own), complexity, averaged)

    def _network(self, hidden: list[int], activation: str, decay: float, work: float = 1, **settings: Any) -> Entry:
        """Weight decay keeps it smooth. It is not stopped early: a few validation rows would stop it at random."""
        shown = work * np.clip(100 * self.rows, 30_000, 600_000 * max(self.effort, self.rows / 60_000) ** 0.7)
        epochs = int(np.clip(shown / self.rows, 6, 1500))
        settings |= {"hidden": hidden, "activation": activation, "weight_decay": decay, "epochs": epochs}
        members = max(round(4 * self.effort**0.7), 2)
        averaged = 1 if self.rows * max(self.inputs / 40, 1) > 15_000 else 2
        return self._entry("mlp", 1, averaged, trainer="adam", early_stopping=False, members=members, **settings)

    def _trees(self, kind: str, trees: int, **settings: Any) -> Entry:
        trees = int(trees * self.effort**0.7 / max(self.targets / 3, 1) ** 0.7)
        return self._entry(kind, 0.8, members=1, trees=max(trees, 20), unskew="inputs", **settings)

    def _transfer_function(self, complexity: float, **settings: Any) -> list[Entry]:
        """Its sampler's luck averages out over several fits."""
        members = 2 if self.effort < 1 or self.rows * self.targets > 8000 else 4
        entry = self._entry("transfer-function", complexity, members=members, **settings)
        return [entry] if (self.inputs + _TARGET_COST) * self.targets <= MOST_RESPONSES else []

    def _recurrent(self, states: int, steps: float, decay: float) -> Entry:
        steps = int(steps * self.effort**0.6 * min(self.rows / 500, 1) ** 0.5)
        members, averaged = max(round(5 * self.effort**0.7), 2), 2 if self.effort >= 1 and self.rows > 200 else 1
        return self._entry("recurrent", 1, averaged, states=states, steps=steps, weight_decay=decay, members=members)

    def _narx(self, hidden: list[int], complexity: float) -> Entry:
        cheap = min(self.rows, 20_000) * self.targets**2 <= 8000 * self.effort
        averaged = 2 if hidden and cheap and self.effort >= 1 and self.rows > 200 else 1
        return self._entry("narx", complexity, averaged, hidden=hidden, members=(5 if cheap else 3) if hidden else 3)
