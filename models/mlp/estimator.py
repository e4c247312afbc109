"""The multilayer perceptron, as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from setpoint.models.base import Learned, Regressor, Samples
from setpoint.models.mlp.training import TRAINERS, random_network
from setpoint.models.trainers.settings import Settings, is_count, require
from setpoint.predictor.cores.network import ACTIVATIONS


class MLP(Regressor):
    """A feed-forward network with a linear output. A setting left at `None` is chosen to suit the table.

    Args:
        hidden: the units in each hidden layer; `()` gives a linear model.
        activation: `tanh`, `sigmoid` or `relu`.
        trainer: `adam`, `nadam`, `momentum`, `lm` (Levenberg-Marquardt), or `auto`: `lm` if cheap, else `adam`.
            Or a population trainer: `genetic`, `firefly`, `immune` or `ant-colony`.
        epochs: the most passes over the rows; for `lm`, the most steps; for a population trainer, generations.
        batch_size: rows in each step. `lm` ignores this and the next two.
        learning_rate: constant if given; otherwise it starts high and falls to zero over the epochs.
        momentum: for Adam and Nadam, their β1.
        weight_decay: training minimises the *sum* of squared standardised errors plus this times the sum of squared
            weights and biases. By default `lm` estimates it from the data, and the others use 4 / rows.
        early_stopping: hold some rows back, and keep the weights that predict them best.
        patience: stop after this many epochs without a gain on the held rows.
        random_state: the seed. On one machine, the same seed gives the same bits.
        population: the networks that a population trainer tries in each generation.
        refine: solve each of their output layers by least squares, and finish the best as `auto` would. `False` gives
            the method as published, which has no weight decay.
        alpha: for `firefly`, the size of the random step.
        beta: for `firefly`, the attraction at no distance.
        gamma: for `firefly`, how fast the attraction fades with distance.
        step: for `firefly`, the kind of random step: `gaussian`, `uniform` or `levy`.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (16, 16),
        activation: str = "tanh",
        trainer: str = "auto",
        epochs: int | None = None,
        batch_size: int = 32,
        learning_rate: float | None = None,
        momentum: float = 0.9,
        weight_decay: float | None = None,
        early_stopping: bool = True,
        patience: int | None = None,
        random_state: int | None = None,
        population: int | None = None,
        refine: bool = True,
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float | None = None,
        step: str = "gaussian",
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
        self.random_state = random_state
        self.population = population
        self.refine = refine
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.step = step

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        is_layers = isinstance(self.hidden, Sequence | np.ndarray) and all(map(is_count, self.hidden))
        require(is_layers, "hidden", self.hidden, "a list of layer sizes, such as (16, 16)")
        require(self.activation in [*ACTIVATIONS], "activation", self.activation, f"one of {', '.join(ACTIVATIONS)}")
        require(self.trainer in [*TRAINERS], "trainer", self.trainer, f"one of {', '.join(TRAINERS)}")
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

        sizes = (samples.x.shape[1], *map(int, self.hidden), samples.y.shape[1])
        start = random_network(sizes, self.activation, rng)
        progress = TRAINERS[self.trainer](start, samples, settings, rng)
        return Learned(replace(start, weights=progress.weights), progress.curve, progress.held_curve)
