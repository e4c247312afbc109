"""Drift: how the new rows differ from the champion's, and its targets from its model. It rejects nothing."""

from typing import Any

import numpy as np
import pandas as pd

from setpoint.data.quality.column_profile import ColumnProfile
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.free_run import FreeRun

NO_DATA, DRIFTED, STABLE = "no data", "drifted", "stable"
_Z = 3.3  # standard errors: a two-sided chance of 0.001
_LEAST_SHIFT, _LEAST_WIDENING, _LEAST_SHARE = 0.5, 2.0, 0.2
_FEWEST_READINGS, _RARE = 8, 0.99
_COLUMNS = ["column", "status", "readings", "mean before", "mean now", "shift", "spread ratio"]


def drift(profiles: dict[str, ColumnProfile], new: pd.DataFrame) -> pd.DataFrame:
    """`shift` is in standard deviations; for text, it is the largest change in a category's share."""
    rows = [{"column": name} | _compared(before, new.get(name)) for name, before in profiles.items()]
    return pd.DataFrame(rows, columns=_COLUMNS)


def with_drift_from_the_model(table: pd.DataFrame, champion: Predictor, readings: FreeRun) -> pd.DataFrame:
    """A target that moves with its inputs is the plant as it was. One that leaves the free run is not, at any level."""
    table, past = table.assign(**{"from the model": np.nan}), champion.sample.errors
    for place, target in enumerate(champion.targets if past.size else ()):
        errors = pd.Series(readings.errors[readings.new[:, place], place]).dropna()
        row, usual = table["column"] == target, champion.rmse[place]
        # Under an old champion, a rise and a later fall would cancel.
        for part in (part for part in (errors, errors[len(errors) // 2 :]) if len(part) >= _FEWEST_READINGS):
            table.loc[row, "from the model"] = part.mean()
            if abs(part.mean()) > max(_LEAST_SHIFT * usual, _by_chance(past[:, place], len(part), usual)):
                table.loc[row, "status"] = DRIFTED
                break
    return table


def _by_chance(past: np.ndarray, readings: int, rmse: float) -> float:
    """The largest mean that so many errors are likely to have: as white noise, or as stretches of the past ones."""
    known = pd.Series(past).dropna()
    means = known.rolling(max(min(readings, len(known) // 4), 1)).mean()
    return max(_Z * rmse / np.sqrt(readings), means.abs().quantile(_RARE))


def _compared(before: ColumnProfile, cells: pd.Series | None) -> dict[str, Any]:
    if cells is None or cells.isna().all() or not (now := ColumnProfile.of(cells)).readings:
        return {"status": NO_DATA, "readings": 0}
    # The standard error of a difference of means, from effective sample sizes: readings are autocorrelated.
    effective_size = max(now.readings / before.autocorrelation_time, 1)
    standard_error = np.sqrt(1 / effective_size + 1 / max(before.readings / before.autocorrelation_time, 1))
    if before.shares or now.shares:
        pairs = np.array([[each.shares.get(name, 0) for each in (before, now)] for name in before.shares | now.shares])
        moves, usual = np.abs(pairs[:, 1] - pairs[:, 0]), pairs.mean(axis=1)
        moved = (moves > np.maximum(_LEAST_SHARE, _Z * standard_error * np.sqrt(usual * (1 - usual)))).any()
        return {"status": DRIFTED if moved else STABLE, "readings": now.readings, "shift": moves.max()}
    scale = before.std or 1e-9 * abs(before.mean) or 1e-9
    shift, ratio = (now.mean - before.mean) / scale, (now.std + 1e-3 * scale) / (before.std + 1e-3 * scale)
    moved = abs(shift) > max(_LEAST_SHIFT, _Z * standard_error)
    widened = effective_size >= 30 and abs(np.log(ratio)) > max(np.log(_LEAST_WIDENING), 2 * _Z * standard_error)
    status = DRIFTED if moved or widened else STABLE
    return dict(zip(_COLUMNS[1:], [status, now.readings, before.mean, now.mean, shift, ratio], strict=True))
