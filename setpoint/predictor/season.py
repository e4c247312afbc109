"""The seasonal part of a classical decomposition: the targets' mean departure from their trend, by phase."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.storage import stored
from setpoint.common.timeline import usual_step

MOST_PHASES = 96


@stored
@dataclass(frozen=True)
class Season:
    period: float  # seconds
    profile: np.ndarray  # (phases, targets), averaging zero

    @classmethod
    def fit(cls, seconds: np.ndarray, y: np.ndarray, period: float) -> "Season":
        series = pd.DataFrame(y, pd.to_datetime(seconds, unit="s"))
        swing = series - series.rolling(pd.Timedelta(seconds=period), center=True).mean()
        phases = int(np.clip(round(period / usual_step(seconds)), 1, MOST_PHASES))
        profile = swing.groupby(_phase(seconds, period, phases)).mean().reindex(range(phases))
        return cls(period, (profile - profile.mean()).fillna(0).to_numpy())

    def __call__(self, seconds: np.ndarray | None) -> np.ndarray:
        if seconds is None:
            raise InputError("This model has a season, so it needs the column of time stamps.")
        known = np.isfinite(seconds)
        phase = _phase(np.where(known, seconds, 0), self.period, len(self.profile))
        return np.asarray(self.profile, like=phase)[phase] * known[:, None]


def _phase(seconds: np.ndarray, period: float, phases: int) -> np.ndarray:
    return np.floor(seconds % period / period * phases + 1e-6).astype(int) % phases
