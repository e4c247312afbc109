"""Batches that differ in level for reasons that nobody logged. Effects must then come from within them."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from setpoint.common import thresholds
from setpoint.predictor.record import Record


def batches_of(record: Record, columns: list[int]) -> np.ndarray:
    """The groups, if each of these inputs moved within them too. Otherwise all rows are one batch, 0."""
    order = np.arange(len(record.groups)) if record.is_log else np.argsort(record.groups, kind="stable")
    moved = np.abs(np.diff(record.raw[order][:, columns], axis=0)) > 0
    within = moved[np.diff(record.groups[order]) == 0].sum(axis=0)
    return record.groups * (within >= thresholds.BATCH_MIN_MOVES_WITHIN * moved.sum(axis=0)).all()


def differ_in_level(batches: np.ndarray, u: np.ndarray, y: np.ndarray) -> bool:
    """Analysis of covariance, with a parabola in each input (inputs, rows)."""
    rows = np.isfinite(y)
    table = pd.DataFrame(np.vstack([u, u * u, y]).T[rows])
    fits = []
    for labels in (np.zeros(rows.sum()), batches[rows]):
        centred = (table - table.groupby(labels).transform("mean")).to_numpy()
        weights, _, rank, _ = np.linalg.lstsq(centred[:, :-1], centred[:, -1], rcond=1e-8)
        fits.append((np.sum((centred[:, -1] - centred[:, :-1] @ weights) ** 2), len(table) - rank - len(set(labels))))
    (pooled, more_freedom), (within, freedom) = fits
    if not more_freedom > freedom > 0:
        return False
    ratio = (pooled - within) / (more_freedom - freedom) / (within / freedom + 1e-300)
    return bool(fdtrc(more_freedom - freedom, freedom, ratio) < thresholds.BATCH_P_VALUE)
