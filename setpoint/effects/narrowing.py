"""The soft sensor's columns and rows without the consequences. One that the study needs becomes a target."""

from dataclasses import dataclass, replace

import numpy as np

from setpoint.common.columns import Columns, sources_of
from setpoint.predictor.distance import NeighbourDistance
from setpoint.predictor.domain import ApplicabilityDomain, Sample
from setpoint.predictor.record import Record

_STRETCHES = 20


@dataclass(frozen=True)
class Narrowing:
    columns: Columns
    targets: tuple[str, ...]
    kept: list[int]  # raw columns that stay inputs
    promoted: list[int]  # and those that become targets

    @classmethod
    def of(cls, columns: Columns, targets: tuple[str, ...], consequences: set[str], needed: set[str]) -> "Narrowing":
        known = [*columns.sources, *columns.derived]
        inputs = [
            name for name in columns.inputs if consequences.isdisjoint(sources_of([name], columns.derived, known))
        ]
        kept = [place for place, name in enumerate(columns.sources) if name not in consequences]
        promoted = [place for place, name in enumerate(columns.sources) if name in consequences & needed]
        sources = tuple(columns.sources[place] for place in kept)
        inputs += [name for name in sources if name not in sources_of(inputs, columns.derived, known)]
        narrowed = replace(columns, sources=sources, inputs=tuple(inputs))
        return cls(narrowed, (*targets, *(columns.sources[place] for place in promoted)), kept, promoted)

    def record(self, record: Record) -> Record:
        return replace(record, raw=record.raw[:, self.kept], y=np.hstack([record.y, record.raw[:, self.promoted]]))

    def sample(self, sample: Sample, share: float) -> Sample:
        """Its newest `share`: only the rows that the responses are fitted to can support them."""
        rows = slice(-max(round(share * len(sample.raw)), 1), None)
        raw, y = sample.raw[rows, self.kept], np.hstack([sample.y[rows], sample.raw[rows, self.promoted]])
        return replace(
            sample, raw=raw, y=y, errors=sample.errors[rows], tested=sample.tested[rows], places=sample.places[rows]
        )


def domain_of(raw: np.ndarray, columns: Columns) -> tuple[ApplicabilityDomain, NeighbourDistance]:
    """How far a new row may lie from these is judged on stretches of them that are left out."""
    x, left_out = columns.to_inputs(raw), np.arange(len(raw)) * _STRETCHES // len(raw) % 5 == 2
    distances = NeighbourDistance.fit(x, columns.categorical, ~left_out)(x[left_out])
    everything = NeighbourDistance.fit(x, columns.categorical, np.ones(len(raw), bool))
    return ApplicabilityDomain.of(raw, columns.text_sources, distances), everything
