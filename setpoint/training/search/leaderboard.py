"""Every model that was tried, as a table."""

from typing import Any

import numpy as np
import pandas as pd

from setpoint.common.wording import number
from setpoint.data.dataset import Dataset
from setpoint.study.model import PREPARATION, Model
from setpoint.training.search.selection import Selection
from setpoint.training.search.trials import Trial


def spelt(settings: dict[str, Any]) -> str:
    return " ".join(
        f"{name}={'-'.join(map(str, value)) if isinstance(value, tuple | list) else number(value)}"
        for name, value in settings.items()
    )


def label(model: Model) -> str:
    own = {name: value for name, value in model.settings.items() if name not in PREPARATION - {"screen"}}
    return model.label or f"{model.estimator} {spelt(own)}".strip()


def form(model: Model) -> str:
    """Which form of a population trainer ran."""
    return "" if not model.learner.uses_population else "as published" if model.refine is False else "refined"


def leaderboard(dataset: Dataset, selection: Selection, others: list[Trial]) -> pd.DataFrame:
    """Best first. `validation_error` is the RMSE over the target's spread, averaged over the targets."""
    shares = [*selection.weights.mean(axis=1), *np.zeros(len(others))]
    rows = []
    for trial, share in zip([*selection.trials, *others], shares, strict=True):
        row = {
            "model": label(trial.model),
            "form": form(trial.model),
            "role": trial.role,
            "status": "diverged" if trial.diverged else "chosen" if share else "tried",
            "validation_error": trial.error,
        }
        for target, rmse, mae in zip(dataset.targets, trial.rmse, trial.mae, strict=True):
            row |= {f"{target} rmse": rmse, f"{target} mae": mae}
        settings = spelt({"kind": trial.model.estimator} | trial.model.settings)
        rows.append(
            row | {"seconds": round(trial.seconds, 3), "found": spelt(trial.learned.found), "settings": settings}
        )
    table = pd.DataFrame(rows).sort_values("validation_error", kind="stable", ignore_index=True)
    return table.replace(np.inf, np.nan)
