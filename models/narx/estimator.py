"""The NARX model of a plant's dynamics, as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import fields
from numbers import Integral

import numpy as np
from threadpoolctl import ThreadpoolController

from setpoint.common.errors import InputError
from setpoint.models.base import HELD_SHARE, Learned, Regressor, Samples
from setpoint.models.narx.selection import StructureSelection
from setpoint.models.narx.structure import find_options
from setpoint.models.narx.training import TRAINERS, train
from setpoint.models.narx.windows import shortened
from setpoint.models.trainers.settings import Settings, is_count, require
from setpoint.predictor.cores.network import ACTIVATIONS

_MOST_ROWS = 20_000
_HELD_STRETCHES = 3
_THREAD_POOLS = ThreadpoolController()


class NARX(Regressor):
    """A linear block plus one hidden layer, on lagged inputs and its own past outputs, trained on its free run.

    It depends on row order: rows must be evenly spaced in time, oldest first, in `predict` as in `fit`. `predict` uses
    no measured output, and starts from the steady state of its first row.

    Args:
        hidden: the nodes of the one hidden layer; `()` gives a linear model.
        lags: how many successive values of each input it sees. By default it may also see means of older values.
        dead_time: how many rows old the newest of them is. By default, found for each input.
        output_lags: how many of its own past outputs it sees. By default, found.
        memory: it sees each input as ever wider means, back to about this many rows before the newest.

    `MLP` explains the other settings. Here a batch is a stretch of time.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (5,),
        activation: str = "tanh",
        trainer: str = "auto",
        epochs: int | None = None,
        batch_size: int = 32,
        learning_rate: float | None = None,
        momentum: float = 0.9,
        weight_decay: float | None = None,
        early_stopping: bool = True,
        patience: int | None = None,
        population: int | None = None,
        refine: bool = True,
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float | None = None,
        step: str = "gaussian",
        lags: int | None = None,
        dead_time: int | None = None,
        output_lags: int | None = None,
        random_state: int | None = None,
        memory: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.trainer = trainer
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.early_stopping = early_stopping
        self.patience = patience
        self.population = population
        self.refine = refine
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.step = step
        self.lags = lags
        self.dead_time = dead_time
        self.output_lags = output_lags
        self.random_state = random_state
        self.memory = memory

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        self._check()
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        # The matrices are too small to gain from threads, whose number would also change the last bits.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            samples = shortened(samples, _MOST_ROWS)
            options = find_options(samples, self.lags, self.dead_time, self.output_lags, self.memory)
            contest = StructureSelection(samples, options, int(sum(self.hidden)), self.activation, settings, rng)
            space, progress = train(self.trainer, contest)
        model = space.model(progress.weights)
        return Learned(model, progress.curve, progress.held_curve, options.summary(model))

    def _check(self) -> None:
        is_layers = isinstance(self.hidden, Sequence | np.ndarray) and all(map(is_count, self.hidden))
        require(is_layers, "hidden", self.hidden, "a list with one layer size, such as (5,)")
        if len(self.hidden) > 1:
            raise InputError(f"A NARX has one hidden layer, not {len(self.hidden)}. Give hidden one number, such as 5.")
        require(self.activation in [*ACTIVATIONS], "activation", self.activation, f"one of {', '.join(ACTIVATIONS)}")
        require(self.trainer in [*TRAINERS], "trainer", self.trainer, f"one of {', '.join(TRAINERS)}")
        for name, value in (("lags", self.lags), ("memory", self.memory)):
            require(value is None or is_count(value), name, value, "a whole number, 1 or more")
        for name, value in (("dead_time", self.dead_time), ("output_lags", self.output_lags)):
            is_whole = isinstance(value, Integral) and value >= 0
            require(value is None or is_whole, name, value, "a whole number, 0 or more")

    def _held(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Stretches of time: a lone row between two fitted ones would tell nothing."""
        if not self.holds_rows(rows):
            return np.zeros(rows, bool)
        return (np.arange(rows) * _HELD_STRETCHES / rows + rng.random()) % 1 < HELD_SHARE
