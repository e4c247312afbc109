"""The kind `mlp`."""

from dataclasses import replace

import numpy as np

from setpoint.models.base import Learned, Samples
from setpoint.models.network import NetworkLearner
from setpoint.models.trainers.gradient import AutoTrainer


class MlpLearner(NetworkLearner):
    random_space = {"hidden": [(4,), (8,), (16,), (8, 8), (16, 16), (32, 32)], "activation": ["tanh", "relu"]}

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        from setpoint.models.mlp.training import MlpProblem, random_network

        start = random_network((samples.x.shape[1], *self.hidden, samples.y.shape[1]), self.activation, rng)
        finisher = AutoTrainer(**self.given(AutoTrainer.model_fields.keys() - {"epochs"}))
        progress = self.chosen_trainer.train(MlpProblem(start, samples, finisher, rng), rng)
        return Learned(replace(start, weights=progress.weights), progress.curve, progress.validation_curve)
