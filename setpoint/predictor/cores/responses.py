"""Transfer functions as weighted sums of delayed first-order filters, and a static core on their responses."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from setpoint.common.storage import stored
from setpoint.common.timeline import Timeline
from setpoint.predictor.cores.protocol import Core
from setpoint.predictor.history import History
from setpoint.predictor.step import Step


@stored
@dataclass(frozen=True)
class Responses:
    filters: History
    mixing: np.ndarray  # (filters, responses)
    core: Core

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self.blocks(x, Timeline.unbroken(len(x)).starts)))

    def blocks(self, x: np.ndarray, starts: np.ndarray) -> Iterator[np.ndarray]:
        return (self.joined(filtered) for _, filtered in self.filters.blocks(x, Timeline(starts)))

    def steady(self, x: np.ndarray) -> np.ndarray:
        return self.joined(self.filters.steady(x))

    def joined(self, filtered: np.ndarray) -> np.ndarray:
        return self.core.predict(filtered @ self.mixing)

    @property
    def shape(self) -> str:
        return "any"

    @staticmethod
    def stacked(cores: Sequence["Responses"]) -> "ResponsesStack":
        return ResponsesStack(cores)


class ResponsesStack:
    """Several cores that take one step together, and share the filters that they have in common."""

    def __init__(self, cores: Sequence[Responses]) -> None:
        each = [np.column_stack(astuple(core.filters)) for core in cores]
        distinct, places = np.unique(np.concatenate(each), axis=0, return_inverse=True)
        self.filters = History(*distinct.T[:2].astype(int), *distinct.T[2:])
        self.cores, self.places = cores, np.split(places, np.cumsum([len(own) for own in each])[:-1])

    def step(self, x: np.ndarray, step: Step) -> np.ndarray:
        filtered = self.filters.step(x, step)
        return np.stack([core.joined(filtered[:, own]) for core, own in zip(self.cores, self.places, strict=True)])
