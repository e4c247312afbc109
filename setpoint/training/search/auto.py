"""`kind: auto`: scout for dynamics, try the models that suit, and blend them by their errors out of fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from setpoint.common.jobs import Map
from setpoint.data.dataset import Dataset
from setpoint.data.splitting import Part
from setpoint.models.narx.structure import independence
from setpoint.models.narx.windows import persistence
from setpoint.models.registry import KINDS
from setpoint.predictor.encoding import AsinhTransform
from setpoint.predictor.history import MOST_FEATURES
from setpoint.study.model import PREPARATION, Model
from setpoint.training.blending import blend_weights
from setpoint.training.data import TrainingData
from setpoint.training.limits import presses_on_its_ends
from setpoint.training.search.trials import Candidate, Trial, cross_validate

EFFORTS = {"quick": 0.35, "normal": 1.0, "thorough": 3.0}
FEWEST_ROWS_FOR_NETWORKS, FEWEST_ROWS_FOR_DYNAMICS = 30, 60
FEWEST_INPUTS_TO_SCREEN = 12
MOST_ROWS_FOR_KERNELS, MOST_CELLS = 6000, 6_000_000
SHORT_MEMORY, LONGEST_MEMORY = 16, 70
SHORT_RECORD, MOST_RESPONSES = 500, 120
_BLOCKS = 20
_WORTH_MEMORY = 0.95  # memory must cut a target's error to this share, or rows are taken one by one
_STATIC_IS_HOPELESS = 0.75  # if memory cuts every error to this share, no more static models are tried
_WORTH_SCREENING = 0.9


@dataclass(frozen=True)
class Entry:
    model: Model
    complexity: float  # from 0 to 1: on a short table, it raises the model's error in the blend
    averaged: int = 1  # how many fits are averaged in each fold, as its members will be


class Portfolio:
    def __init__(self, model: Model, dataset: Dataset, rows: np.ndarray) -> None:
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
            entries.append(self._entry("gaussian-process", 0, members=1, unskew="inputs"))
            if self.rows <= 2000 * self.effort:
                entries += [self._entry("gaussian-process", 0.2, members=1, **view) for view in self._target_views]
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
        if self.skewed and self.effort >= 1:
            entries += self._transfer_function(0.2, curved=True, unskew="all")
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
        return [entry] if self.inputs * self.targets <= MOST_RESPONSES else []

    def _recurrent(self, states: int, steps: float, decay: float) -> Entry:
        steps = int(steps * self.effort**0.6 * min(self.rows / 500, 1) ** 0.5)
        members, averaged = max(round(5 * self.effort**0.7), 2), 2 if self.effort >= 1 and self.rows > 200 else 1
        return self._entry("recurrent", 1, averaged, states=states, steps=steps, weight_decay=decay, members=members)

    def _narx(self, hidden: list[int], complexity: float) -> Entry:
        cheap = min(self.rows, 20_000) * self.targets**2 <= 8000 * self.effort
        averaged = 2 if hidden and cheap and self.effort >= 1 and self.rows > 200 else 1
        return self._entry("narx", complexity, averaged, hidden=hidden, members=(5 if cheap else 3) if hidden else 3)


def choose_blend(
    training_data: TrainingData, model: Model, rows: np.ndarray, parts: list[Part], run: Map
) -> tuple[list[Trial], np.ndarray]:
    """The trials, and their weights (trials, targets)."""

    def attempt(entries: list[Entry], label: str) -> list[Trial]:
        candidates = [Candidate(entry.model, "trial", parts, averaged=entry.averaged) for entry in entries]
        return cross_validate(training_data, candidates, run, label)

    portfolio = Portfolio(model, training_data.dataset, rows)
    entries = portfolio.scouts()
    trials = attempt(entries, "Scouting")
    memory_ratio = _best_ratio(trials, _remembers)
    dynamic = bool((memory_ratio < _WORTH_MEMORY).any())
    # Screening must clearly win: it also drops the inputs whose effects are real, but faint or rare.
    static = [trial for trial in trials if not _remembers(trial.model)]
    screen = bool((_best_ratio(static, lambda model: model.screen) < _WORTH_SCREENING).all())
    more = portfolio.dynamic() if dynamic else []
    more += portfolio.static(screen) if (memory_ratio > _STATIC_IS_HOPELESS).any() else []
    entries, trials = entries + more, trials + attempt(more, "Searching")
    # Where memory gains next to nothing, it would only make each prediction depend on the rows before it.
    dynamic = dynamic and bool((_best_ratio(trials, _remembers) < _WORTH_MEMORY).any())
    own = np.array([not trial.diverged and (dynamic or not _remembers(trial.model)) for trial in trials])

    blocks, complexity = training_data.splitter.blocks(rows, _BLOCKS), np.array([entry.complexity for entry in entries])
    if dynamic:  # a run's first rows show how well a model guesses an unknown state, not how good it is
        warm = rows & training_data.dataset.timeline.warmed_up
        rows = warm if (training_data.splitter.measured[warm].sum(axis=0) >= _BLOCKS).all() else rows
    weights = np.zeros((len(trials), len(memory_ratio)))
    for target, measured in enumerate(training_data.dataset.y.T):
        known = rows & np.isfinite(measured)
        errors = np.column_stack([trials[t].predicted[known, target] - measured[known] for t in np.flatnonzero(own)])
        # The errors of a series are autocorrelated, so the complexity penalty goes by the effective sample size.
        effective = independence(persistence(errors[:, (errors**2).sum(axis=0).argmin()])) if dynamic else 1.0
        weights[own, target] = blend_weights(errors, blocks[known], complexity[own] / effective)
    return trials, weights


def _remembers(model: Model) -> bool:
    return bool(model.memory) or model.recurrent


def _best_ratio(trials: list[Trial], has_it: Callable[[Model], bool]) -> np.ndarray:
    """For each target, the best error with this setting over the best without it."""
    errors, has = np.array([t.rmse for t in trials]), np.array([has_it(t.model) for t in trials])
    return errors[has].min(axis=0, initial=np.inf) / (errors[~has].min(axis=0, initial=np.inf) + 1e-300)
