"""The kind `recurrent`."""

import numpy as np
from pydantic import Field

from setpoint.models.base import Learned, Learner, Samples


class Recurrent(Learner):
    recurrent = True
    needs_warm_up = True

    states: int = Field(16, ge=1, le=256)
    """Recurrent: how many hidden states it has; rounded up to a multiple of 16."""
    steps: int = Field(2000, gt=0)
    """Recurrent: steps of gradient descent."""
    weight_decay: float = Field(0.4, ge=0)
    """Recurrent: decoupled from the gradient, as in AdamW."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        from setpoint.models.recurrent.training import train

        return train(samples, self.states, self.steps, self.weight_decay, rng)
