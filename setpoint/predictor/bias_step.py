"""The bias update for one row, as plain array code that the export can trace. Measurements wait in a queue."""

import numpy as np

from setpoint.common.tracing import repeat
from setpoint.predictor.bias_update import (
    CORRECTED,
    ERROR_LAGS,
    FREE,
    HALF_WIDTH,
    INPUT_DOUBT,
    KNOWN_AT,
    LASTING,
    MEASURED,
    REGRESSORS,
    SECONDS,
    SIGNALS,
    SMOOTHED_ERRORS,
    SMOOTHING,
    TREND_LAGS,
    VERDICT,
    BiasUpdate,
    Memory,
    adapted,
    clipped,
    noted,
    outcome,
    since_then,
    tracked,
)
from setpoint.predictor.delay import is_due
from setpoint.predictor.filters import kalman_step, smooth_step
from setpoint.predictor.measurement_check import ACCEPTED, NEVER, UNMASKED, judge
from setpoint.predictor.step import Step

_ROW = KNOWN_AT  # here no measurement is known early, and the column holds the entry's row


def bias_step(update: BiasUpdate, entries: np.ndarray, step: Step) -> np.ndarray:
    """The one entry, with its outcome."""
    room, entry, row = update.delay.most_waiting, entries[0], step.row[0]
    slots = [step.slot(part) for part in (np.zeros((room, entries.shape[1])), 0.0, *update.blank_memory())]
    overflowed = step.slot(0.0)

    def is_waiting(queue: np.ndarray, waiting: np.ndarray, *_: np.ndarray) -> np.ndarray:
        ages = row - queue[0, _ROW], entry[SECONDS] - queue[0, SECONDS]
        return (is_due(update.delay.rows, update.delay.seconds, *ages) & (waiting > 0)).any()

    def receive(queue: np.ndarray, waiting: np.ndarray, *parts: np.ndarray) -> list[np.ndarray]:
        return [np.concatenate([queue[1:], queue[:1]]), waiting - 1, *_after(update, Memory(*parts), queue[0])]

    queue, waiting, *parts = repeat(room, receive, [slot.value for slot in slots], is_waiting)
    memory, entries = Memory(*parts), entries.copy()
    correction = (_signals(update, memory, entry, row) * update.weights[:SIGNALS]).sum()
    found = outcome(update.settings, memory, entry, correction, row)
    entries[:, CORRECTED:VERDICT], entries[:, _ROW] = np.stack(found), row

    joins = np.isfinite(entry[MEASURED] + entry[FREE])
    queue = np.where(joins & (waiting == np.arange(room)[:, None]), entries, queue)
    for slot, value in zip(slots, [queue, waiting + joins, *memory], strict=True):
        slot.value = value
    overflowed.value = (overflowed.value != 0) | (joins & (waiting >= room))
    step.refused = step.refused | overflowed.value
    return entries


def _after(update: BiasUpdate, memory: Memory, entry: np.ndarray) -> Memory:
    free, row, doubts = entry[FREE], entry[_ROW], (entry[HALF_WIDTH], entry[INPUT_DOUBT])
    verdict, jump, judged = judge(update.limits, memory.judged, memory.offset[0], entry[MEASURED], free, *doubts, row)
    offset = np.stack(tracked(update.settings, memory.offset, entry, jump))
    measured = entry[MEASURED] - offset[:1]
    error, level = (measured - free) / update.error, (measured - update.centre) / update.error
    errors = np.where(np.arange(len(SMOOTHING)) < SMOOTHED_ERRORS, error, clipped(error))
    slopes, covariance = kalman_step(memory.slopes, memory.covariance, entry[REGRESSORS:], error)
    taken_in = memory._replace(
        smoothed=smooth_step(memory.smoothed, errors, SMOOTHING),
        errors=np.hstack([error, memory.errors[:-1]]),
        levels=np.where(memory.latest[1] == NEVER, level, np.hstack([level, memory.levels[:-1]])),
        offset=offset,
        widths=np.stack(adapted(update.settings, memory.widths, entry, offset[0])),
        slopes=slopes,
        covariance=covariance,
    )
    kept = Memory(*(np.where(verdict == ACCEPTED, new, old) for new, old in zip(taken_in, memory, strict=True)))
    return kept._replace(
        latest=np.stack(noted(memory.latest, entry, row, verdict)),
        judged=np.stack(judged),
        offset=np.where((verdict == UNMASKED) & (np.arange(len(offset)) == LASTING), 0.0, kept.offset),
    )


def _signals(update: BiasUpdate, memory: Memory, entry: np.ndarray, row: np.ndarray) -> np.ndarray:
    smoothed, level = memory.smoothed, memory.levels[:1]
    recent, moved = since_then(update.settings, memory.latest, smoothed, entry[FREE], row)
    kalman = (memory.slopes * entry[REGRESSORS:]).sum(axis=1)
    of_measurements = [smoothed[:1] - moved, level - memory.levels[TREND_LAGS], level]
    return np.hstack([smoothed, memory.errors[ERROR_LAGS], np.stack([recent, moved]), kalman, *of_measurements])
