"""`kind: auto`: scout for dynamics, try the models that suit, and blend them by their errors out of fold."""

from collections.abc import Callable

import numpy as np

from setpoint.common.jobs import Map
from setpoint.data.splitting import Part
from setpoint.models.narx.structure import independence
from setpoint.models.narx.windows import persistence
from setpoint.study.model import Model
from setpoint.training.blending import blend_weights
from setpoint.training.data import TrainingData
from setpoint.training.search.portfolio import Entry, Portfolio
from setpoint.training.search.trials import Candidate, Trial, cross_validate

_BLOCKS = 20
_WORTH_MEMORY = 0.95  # memory must cut a target's error to this share, or rows are taken one by one
_STATIC_IS_HOPELESS = 0.75  # if memory cuts every error to this share, no more static models are tried
_WORTH_SCREENING = 0.9


def choose_blend(
    training_data: TrainingData, model: Model, rows: np.ndarray, parts: list[Part], run: Map
) -> tuple[list[Trial], np.ndarray]:
    """The trials, and their weights (trials, targets)."""

    def attempt(entries: list[Entry], label: str) -> list[Trial]:
        candidates = [Candidate(entry.model, "trial", parts, averaged=entry.averaged) for entry in entries]
        return cross_validate(training_data, candidates, run, label)

    portfolio = Portfolio(model, training_data, rows)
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
