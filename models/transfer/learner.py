"""The kind `transfer-function`."""

import numpy as np

from setpoint.models.base import TREND_REACH, Learned, Learner, Samples


class TransferFunction(Learner):
    recurrent = True
    reach = TREND_REACH

    curved: bool = False
    """Transfer function: a Gaussian process bends the inputs' responses, and lets them interact."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        from setpoint.models.transfer.training import train

        return Learned(train(samples, self.curved, rng))
