"""The kind `narx`."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from setpoint.common.errors import InputError
from setpoint.models.base import Learned, Samples
from setpoint.models.network import NetworkLearner
from setpoint.models.settings import HistorySettings, Layers

_MOST_ROWS = 20_000


class NarxLearner(HistorySettings, NetworkLearner):
    recurrent: ClassVar[bool] = True

    hidden: Layers = (5,)
    """A NARX has at most one hidden layer."""
    output_lags: int | None = Field(None, ge=0, le=50)
    """NARX: how many of its own past outputs it sees."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        from setpoint.models.narx.selection import StructureSelection
        from setpoint.models.narx.structure import find_options
        from setpoint.models.narx.training import NarxProblem
        from setpoint.models.narx.windows import shortened
        from setpoint.models.trainers.levenberg_marquardt import one_blas_thread

        if len(self.hidden) > 1:
            raise InputError(f"A NARX has one hidden layer, not {len(self.hidden)}. Give hidden one number, such as 5.")
        with one_blas_thread():
            samples = shortened(samples, _MOST_ROWS)
            options = find_options(samples, self.lags, self.dead_time, self.output_lags, self.memory)
            selection = StructureSelection(samples, options, sum(self.hidden), self.activation, self.weight_decay, rng)
            problem = NarxProblem(selection)
            progress = self.chosen_trainer.train(problem, rng)
        model = problem.space.model(progress.weights)
        return Learned(model, progress.curve, progress.validation_curve, options.summary(model))
