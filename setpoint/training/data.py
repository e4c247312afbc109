"""What all jobs of a run share."""

from dataclasses import dataclass, field
from math import ceil

from setpoint.common.names import find
from setpoint.data.dataset import Dataset
from setpoint.data.splitting import Splitter
from setpoint.predictor.delay import Delay
from setpoint.study.schema import Study
from setpoint.study.section import seconds
from setpoint.training.declared_gains import Signs, declared_signs


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    splitter: Splitter
    seed: int
    delays: dict[int, Delay]  # for each target whose measurements may be used once they have arrived
    signs: Signs = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, splitter: Splitter, study: Study) -> "TrainingData":
        waits = (study.data and study.data.target_delay) or {}
        waits = waits if isinstance(waits, dict) else dict.fromkeys(dataset.targets, waits)
        step = dataset.clock.step if dataset.clock else 1.0
        delays = {
            dataset.targets.index(find(name, dataset.targets, "data.target_delay", "target")): (
                Delay(wait) if isinstance(wait, int) else Delay(ceil(seconds(wait) / step - 1e-9), seconds(wait))
            )
            for name, wait in waits.items()
        }
        signs = declared_signs(study.model.gains, dataset.columns, dataset.targets)
        return cls(dataset, splitter, study.seed, delays, signs)
