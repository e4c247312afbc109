"""The trainers that follow derivatives, and the choice between them."""

import numpy as np

from setpoint.models.settings import FactorLevels
from setpoint.models.trainers.base import GradientDescent, GradientSettings, Trainer, TrainingProblem
from setpoint.models.trainers.loop import Progress


class Adam(GradientDescent):
    rule = "adam"


class Nadam(GradientDescent):
    rule = "nadam"


class Momentum(GradientDescent):
    rule = "momentum"
    usual_rates = FactorLevels(0.005, 0.05)


class LevenbergMarquardtTrainer(Trainer):
    def train(self, problem: TrainingProblem, rng: np.random.Generator) -> Progress:
        return problem.levenberg_marquardt(self)


class AutoTrainer(GradientSettings):
    """Levenberg-Marquardt fits more closely and tunes its own decay, but its cost grows with the weights squared."""

    def train(self, problem: TrainingProblem, rng: np.random.Generator) -> Progress:
        return problem.levenberg_marquardt(self) if problem.is_small() else Adam(**dict(self)).train(problem, rng)
