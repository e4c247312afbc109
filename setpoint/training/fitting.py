"""Fitting one model on some rows: the pure job that trials, folds and members are made of."""

import json
import time
import zlib
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from setpoint.common.arrays import evenly, evenly_measured, rarest_first
from setpoint.common.errors import InputError
from setpoint.common.storage import stored
from setpoint.data.dataset import Dataset
from setpoint.data.splitting import Splitter
from setpoint.models.base import DivergedError, Learned, Samples
from setpoint.models.settings import HistorySettings
from setpoint.predictor.blend import Member
from setpoint.predictor.cores.protocol import Core
from setpoint.predictor.encoding import AsinhTransform, Scale
from setpoint.predictor.history import History
from setpoint.predictor.season import Season
from setpoint.study.model import Model
from setpoint.study.section import seconds
from setpoint.training import preparation
from setpoint.training.data import TrainingData

_BLOCKS, _PREPARATION_ROWS = 7, 50_000


@dataclass(frozen=True)
class Fit:
    model: Model
    rows: np.ndarray  # a mask of the rows that it may see
    number: int  # its fold, or its place in the ensemble
    leave_block_out: bool = False  # members that saw different rows disagree where the data are thin
    repeat: int = 0  # the same fit again, from another start


@stored
@dataclass(frozen=True)
class Fitted:
    member: Member | None  # None if training diverged
    learned: Learned[None]
    seconds: float


def fit(training_data: TrainingData, job: Fit) -> Fitted:
    start = time.thread_time()
    dataset, model, learner = training_data.dataset, job.model, job.model.learner.for_study()
    identity = zlib.crc32(json.dumps([model.estimator, model.settings], sort_keys=True).encode())
    rng = np.random.default_rng([training_data.seed, identity, job.number, job.repeat])
    rows = job.rows & dataset.measured
    if model.outliers:
        rows[rows] = ~preparation.outlying(
            dataset.x[rows], dataset.y[rows], dataset.columns.categorical, model.outliers
        )
    blocks, aside = _blocks(training_data.splitter, rows, job.number)
    member = _prepared(dataset, model, rows, rng)  # alike for all members, which lets them share their encoding
    stops_early = learner.takes_validation_rows(int(rows.sum()))
    if job.leave_block_out and not stops_early:
        rows = rows & ~aside
    if model.rows and rows.sum() > model.rows:
        rows[rows] = _draw_by_target(dataset.y[rows], model.rows, rng)
    samples = _samples(training_data, model, member, rows, aside & stops_early, blocks)
    try:
        learned = learner.learn(preparation.average_repeats(samples) if model.average_repeats else samples, rng)
    except DivergedError:
        return Fitted(None, Learned(None), time.thread_time() - start)
    without_core = Learned(None, learned.curve, learned.validation_curve, learned.found)
    return Fitted(replace(member, core=learned.core), without_core, time.thread_time() - start)


def predict_rows(member: Member, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    if not member.dynamic:
        return member.predict(dataset.x[rows])
    context = dataset.leading_up_to(rows)
    return member.predict(dataset.x[context], dataset.timeline[context])[rows[context]]


def _draw_by_target(y: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of `most` random rows, in which a rarely measured target's come first."""
    order = np.argsort(rng.permutation(len(y)))
    return np.isin(np.arange(len(y)), order[rarest_first(np.isfinite(y[order]))[:most]])


def _blocks(splitter: Splitter, rows: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
    """A label for each row, and the block that this fit sets aside."""
    # In a sequence, each block is a few periods from all over it, so that no member misses a whole season.
    blocks = splitter.blocks(rows, _BLOCKS * (3 if splitter.sequential else 1)) % _BLOCKS
    labels = np.unique(blocks[rows])
    stride = 3 if len(labels) % 3 else 1
    return blocks, rows & (blocks == labels[(stride * number + 3) % len(labels)]) & (len(labels) > 2)


def _prepared(dataset: Dataset, model: Model, rows: np.ndarray, rng: np.random.Generator) -> Member:
    """A member with all but its core."""
    x = _with_extremes(dataset.x, rows)
    if model.screen:  # an encoder passes over a column that never varies
        some = np.flatnonzero(rows)[evenly_measured(np.isfinite(dataset.y[rows]), preparation.MOST_ROWS)]
        x[:, preparation.idle_inputs(dataset.x[some], dataset.y[some], dataset.columns.categorical)] = 0
    encoder = preparation.fit_encoder(x, dataset.columns.categorical, model, rng)
    transform = AsinhTransform.fit(dataset.y[rows]) if model.unskew == "all" else None
    scale, season, history = Scale.standard(dataset.y[rows], transform, model.proportion), None, None
    if model.season and dataset.timeline.seconds is not None:
        season = Season.fit(dataset.timeline.seconds[rows], scale.apply(dataset.y[rows]), seconds(model.season))
    if (model.lags or model.dead_time or model.memory) and not isinstance(model.learner, HistorySettings):
        features = encoder(dataset.x[:1]).shape[1] + (len(dataset.targets) if season else 0)
        newest = model.dead_time or 0
        lags = range(newest, newest + (model.lags or 1))
        history = (
            History.bank(features, newest, model.memory, len(lags)) if model.memory else History.lagged(features, lags)
        )
    seen = np.nan_to_num([np.fmin.reduce(dataset.y[rows]), np.fmax.reduce(dataset.y[rows])])
    # Undoing asinh would turn a trend into an exponential. Whoever asks for a straight line still gets it.
    reach = 0.0 if transform and np.isfinite(model.learner.reach) else model.learner.reach
    untrained = cast(Core, None)  # `fit` puts the core in its place
    return Member(encoder, untrained, scale, season, history, preparation.widened(seen, reach))


def _with_extremes(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows, or an even sample of them with two more that hold each column's least and greatest value."""
    places = np.flatnonzero(rows)
    if len(places) <= _PREPARATION_ROWS:
        return x[places]
    ends = [end.reduce(x, where=rows[:, None], initial=np.nan) for end in (np.fmin, np.fmax)]
    return np.vstack([x[places[evenly(len(places), _PREPARATION_ROWS)]], *ends])


def _samples(
    training_data: TrainingData,
    model: Model,
    member: Member,
    rows: np.ndarray,
    validation: np.ndarray,
    blocks: np.ndarray,
) -> Samples:
    dataset = training_data.dataset
    if not (model.recurrent or member.dynamic):
        x = member.encoder(dataset.x[rows])
    else:
        context = dataset.leading_up_to(rows)
        timeline = dataset.timeline[context]
        if model.learner.needs_warm_up or (model.memory and member.history):
            rows = warm if (warm := rows & dataset.timeline.warmed_up).sum() > rows.sum() / 2 else rows
        x = member.features(dataset.x[context], timeline)
        if model.recurrent:  # it needs the rows in between too, though never their targets
            y = np.where(rows[context, None], member.target_scale.apply(dataset.y[context]), np.nan)
            x = member.history.whole(x, timeline) if member.history else x
            return Samples(x, y, validation[context], timeline.starts, blocks[context])
        if member.history:
            # No lag crosses a gap. A bank of filters starts as it will in use, so that many gaps cost it no rows.
            rows = rows & (dataset.timeline.age >= (0 if model.memory else member.history.lags.max()))
            if not rows.any():
                raise InputError("model: no unbroken stretch of rows is as long as `dead_time` and `lags` need.")
            x = np.concatenate([block[rows[context][own]] for own, block in member.history.blocks(x, timeline)])
        else:
            x = x[rows[context]]
    validation = validation[rows] & ~validation[rows].all()
    y, groups = member.target_scale.apply(dataset.y[rows]), None if dataset.groups is None else dataset.groups[rows]
    times = np.flatnonzero(rows) if training_data.splitter.sequential else None
    return Samples(x, y, validation, dataset.timeline.starts[rows], blocks[rows], groups, times)
