"""The rows of the champion/challenger test, and what models predict there."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from setpoint.common.statistics import r2, rmse
from setpoint.data.splitting import Part
from setpoint.predictor.predictor import Predictor
from setpoint.preflight import LoadedTable
from setpoint.retraining.challenger import ChallengerVerdict, judge
from setpoint.retraining.review import predictions


@dataclass(frozen=True)
class HeldBackRows:
    """A target that measurements correct has a second column, for its free run: none corrects the advice."""

    loaded: LoadedTable
    targets: tuple[str, ...]
    corrected: tuple[str, ...]
    part: Part
    new: np.ndarray  # (the dataset's rows, targets)
    units: np.ndarray

    def free_run(self, target: str) -> str:
        """The name of its column."""
        return f"{target} (free run)" if target in self.corrected else target

    def predicted_by(self, model: Predictor) -> np.ndarray:
        in_use = predictions(model, self.loaded, self.targets)
        if not self.corrected:
            return in_use
        return np.hstack([in_use, predictions(replace(model, bias_updates=()), self.loaded, self.corrected)])

    def judge(self, champion: np.ndarray, challenger: np.ndarray) -> ChallengerVerdict:
        return judge(self._judged, champion, challenger, self.units, self._measured[self.part.seen].mean().to_numpy())

    def scores(self, predicted: np.ndarray) -> tuple[dict[str, float], dict[str, float]]:
        """Each column's RMSE and R²."""
        y, names = self._judged.to_numpy(), list(self._judged)
        return dict(zip(names, rmse(y, predicted), strict=True)), dict(zip(names, r2(y, predicted), strict=True))

    @cached_property
    def _measured(self) -> pd.DataFrame:
        found = self.loaded.inspection
        y = found.table.frame[[*self.targets, *self.corrected]].to_numpy(float)[found.kept]
        return pd.DataFrame(y, columns=[*self.targets, *map(self.free_run, self.corrected)])

    @cached_property
    def _judged(self) -> pd.DataFrame:
        places = [self.targets.index(name) for name in (*self.targets, *self.corrected)]
        return self._measured.where(self.new[:, places] & self.part.unseen[:, None])
