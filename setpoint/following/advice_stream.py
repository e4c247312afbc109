"""The stream that users get. It adds advice, of which the inference code below knows nothing."""

from pathlib import Path
from typing import Any

from setpoint.common.errors import InputError
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.following.advice import Adviser
from setpoint.predictor.stream import Stream
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.training.declared_gains import declared_signs


class AdvisingStream(Stream):
    _adviser: Adviser | None = None

    def advise(self, study: str | Path | Study) -> dict[str, Any]:
        """The set points for the plant as its newest rows show it, as a row of advice.csv.

        While the study is the same, so is the advice, until a change is worth making.
        """
        study, predictor = load_study(study), self.predictor
        if study.optimize is None:
            raise InputError("optimize: this is required, with `decisions` and `objectives`.")
        if not (self._adviser and self._adviser.study.substance == study.substance):
            OptimizationSpec(study.optimize, predictor.columns, predictor.targets, predictor.sample)
            declared_signs(study.model.gains, predictor.columns, predictor.targets)
            self._adviser = Adviser(study)
        advice = self._adviser.update(self)
        assert advice
        return advice.row
