"""Training by one of the population minimisers in `setpoint.evolution`."""

from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.evolution.ant_colony import AntColony
from setpoint.evolution.method import Method
from setpoint.evolution.minimise import Minimiser
from setpoint.models.settings import FactorLevels, PopulationSize
from setpoint.models.trainers.base import Landscape, Trainer, TrainingProblem
from setpoint.models.trainers.loop import Progress, run_epochs

_POPULATION, _FEWEST_GENERATIONS = 50, 20
_PUBLISHED_GENERATIONS, _REFINED_GENERATIONS = 1000, 60  # before a finish, the search need only find a good start
_PUBLISHED_WORK, _REFINED_WORK = 1e11, 1e10  # candidates x rows x weights
_WEIGHT_LIMIT = 3.0  # ample for standardised rows


class PopulationTrainer(Trainer):
    """A subclass supplies only `method`."""

    population: PopulationSize = None
    """The candidates that a population trainer tries in each generation."""
    refine: bool = True
    """False: a population trainer exactly as published, with no least-squares finish."""

    def method(self) -> Method:
        raise NotImplementedError

    def train(self, problem: TrainingProblem, rng: np.random.Generator) -> Progress:
        """The curve never rises, and ends at the weights that are returned."""
        landscape = problem.landscape(self.refine)
        found = _up_to_best_epoch(self._search(landscape, rng))
        if not self.refine:
            return found
        finished = _up_to_best_epoch(landscape.finish(found.weights))
        before, after = found.validation_curve, finished.validation_curve
        if len(before) and len(after) and before[-1] < after[-1]:
            return found
        # The finish may see more rows than the search, and gives up some error for smaller weights. So that the two
        # stages compare, an epoch is credited only with the gain that lasted.
        lasting = np.maximum.accumulate(np.concatenate([found.curve, finished.curve])[::-1])[::-1]
        return Progress(finished.weights, lasting, np.concatenate([before, after]), finished.converged)

    def unused_settings(self) -> dict[str, str]:
        return {} if self.refine else {"weight_decay": "with `refine: false`, a population trainer has no weight decay"}

    def factorial_levels(self) -> dict[str, FactorLevels]:
        return {"epochs": FactorLevels(25, 225)}

    def _search(self, landscape: Landscape, rng: np.random.Generator) -> Progress:
        size = self.population or _POPULATION
        work, most = (_REFINED_WORK, _REFINED_GENERATIONS) if self.refine else (_PUBLISHED_WORK, _PUBLISHED_GENERATIONS)
        generations = self.epochs or int(np.clip(work / (landscape.work * size), _FEWEST_GENERATIONS, most))
        initial = np.array([landscape.draw(rng) for _ in range(size)])
        limits = np.maximum(_WEIGHT_LIMIT, 2 * np.abs(initial).max(axis=0))
        repair = landscape.solve_output if self.refine else None
        run = Minimiser(
            self.method(), landscape.losses, (-limits, limits), size, generations, rng, initial=initial, repair=repair
        )
        validation_loss: list[float] = []

        def advance(allowed: int) -> Progress:
            improved = run.step()
            if landscape.validation_loss and (improved or not validation_loss):
                validation_loss[:] = [landscape.validation_loss(run.best_x)]
            return Progress(run.best_x, np.array([run.best_loss]), np.array(validation_loss))

        return run_epochs(advance, generations, self.patience or max(50, generations // 2))


class GeneticTrainer(PopulationTrainer):
    def method(self) -> Method:
        from setpoint.evolution.genetic import Genetic

        return Genetic()


class FireflyTrainer(PopulationTrainer):
    alpha: float | None = Field(None, ge=0)
    """Firefly: the size of the random step."""
    beta: float | None = Field(None, ge=0, le=2)
    """Firefly: the attraction at no distance."""
    gamma: float | None = Field(None, ge=0)
    """Firefly: how fast the attraction fades with distance."""
    step: Literal["gaussian", "uniform", "levy"] = "gaussian"
    """Firefly: the distribution of the random step."""

    def method(self) -> Method:
        from setpoint.evolution.firefly import Firefly

        return Firefly(**self.model_dump(exclude=set(PopulationTrainer.model_fields), exclude_none=True))


class ImmuneTrainer(PopulationTrainer):
    def method(self) -> Method:
        from setpoint.evolution.immune import Immune

        return Immune()


class AntColonyTrainer(PopulationTrainer):
    def method(self) -> Method:
        # Among hundreds of weights, ants that stray as far as usual almost never beat the archive.
        return AntColony(locality=0.02, evaporation=0.6)


def _up_to_best_epoch(progress: Progress) -> Progress:
    """Without the epochs that came after the best on the validation rows."""
    if not len(progress.validation_curve):
        return progress
    end = int(progress.validation_curve.argmin()) + 1
    return Progress(progress.weights, progress.curve[:end], progress.validation_curve[:end], progress.converged)
