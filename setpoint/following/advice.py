"""Advice for now: the set points for a stream's present conditions, revised only when there is a reason."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from setpoint.common.columns import UNSEEN
from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.wording import assignments, exact
from setpoint.decision.explanation.recommendation import Expectation
from setpoint.decision.feasibility.refusals import NOT_COVERED, REFUSED
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.risk import RiskAdjustedPrediction
from setpoint.following.advice_choice import ChosenPoint, choose, dead_band
from setpoint.following.advice_now import INPUT_FAULT, STALE, AdviceNow
from setpoint.following.advice_problem import FittedQuestion
from setpoint.following.advice_rows import SeenRows
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.stream import Stream
from setpoint.study.optimize import Value
from setpoint.study.schema import Study

_FAULTS = {"missing": "has no reading", "frozen": "is frozen", "spike": "has a spike"}
_PASSING_FAULT = 2  # rows, through which the advice stands as it was
_SAME_INPUT, _SAME_TARGET = 0.03, 0.25  # of its standard deviation, and of its RMSE: no new search is needed
_NO_LEVEL = "The model is not of a log, so the advice does not allow for drift."


class Adviser:
    """`remembered` is what an earlier adviser had under that name, so that a restart changes no advice."""

    def __init__(self, study: Study, remembered: Mapping[str, Any] | None = None) -> None:
        self.study, remembered = study, remembered or {}
        self._standing: dict[str, Value] = dict(remembered.get("decisions", {}))  # kept while nothing is advised
        self._status: str = remembered.get("status", "")
        self._given_at: int | None = remembered.get("rows")
        self._fitted: FittedQuestion | None = None
        self._searched: np.ndarray | None = None  # the situation at the last search
        self._last: tuple[Predictor, tuple[object, ...], AdviceNow] | None = None

    @property
    def remembered(self) -> dict[str, Any]:
        return {"decisions": dict(self._standing), "status": self._status, "rows": self._given_at}

    def update(self, stream: Stream, stale: bool = False) -> AdviceNow | None:
        """None if the study has no `optimize`. It costs nothing while the stream has nothing new."""
        if not self.study.optimize:
            return None
        news = (stale, stream.rows, hash(stream.kept.measured.tobytes()))
        if self._last and self._last[0] is stream.predictor and self._last[1] == news:
            return replace(self._last[2], changed=False)
        before = self._status, self._standing
        try:
            advice = self._review(stream, stale)
        except InputError as error:  # such as a setting from which the largest move reaches no allowed one
            advice = self._nothing(stream, REFUSED, str(error))
        self._status, self._last = advice.status, (stream.predictor, news, advice)
        return replace(advice, changed=(self._status, self._standing) != before)

    def _review(self, stream: Stream, stale: bool) -> AdviceNow:
        if stale or not len(stream.kept.raw):
            why = "The data are stale" if stream.rows else "No row has come yet"
            return self._nothing(stream, STALE, f"{why}, so there is no advice for now.")
        sources = stream.predictor.columns.sources
        decisions = [sources.index(name) for name in self._decisions(stream) if name in sources]
        seen = SeenRows.of(stream, decisions)
        if not (self._fitted and self._fitted.serves(stream.predictor, stream.rows)):
            self._fitted, self._searched = FittedQuestion.of(self.study, seen, stream.rows), None
        if objection := self._objection(stream, self._fitted):
            return objection
        problem = self._fitted.for_now(seen, _named(stream.predictor, seen.present(decisions)))
        situation = _situation(problem)
        has_changed = self._searched is None or not (np.abs(situation - self._searched) <= 1).all()
        may_improve = has_changed and not self._is_settling(stream, self._fitted)
        self._searched = situation if may_improve else self._searched
        slack = self._fitted.slack(seen)
        chosen = choose(problem, self._standing_decisions(problem), slack, may_improve)
        if chosen.row is None:
            notes = [chosen.why, *(finding.message for finding in problem.findings)]
            return self._nothing(stream, chosen.status, " ".join(notes))
        return self._advise(stream, problem, chosen, slack)

    def _objection(self, stream: Stream, fitted: FittedQuestion) -> AdviceNow | None:
        """What to say if an input that matters has failed."""
        columns, kept, read = stream.predictor.columns, stream.kept, _named(stream.predictor, stream.kept.raw[-1])
        for name in (name for name in fitted.inputs if name in columns.levels):
            if kept.raw[-1, columns.sources.index(name)] == UNSEEN:
                return self._nothing(stream, NOT_COVERED, f"'{name}' has a category that the data do not cover.")
        failed = {name: health for name, health in stream.health.items() if name in fitted.inputs and health in _FAULTS}
        failed = {name: health for name, health in failed.items() if not self._rests_as_advised(name, read.get(name))}
        if not failed:
            return None
        places = [columns.sources.index(name) for name in failed]
        is_passing = not (kept.faulty | np.isnan(kept.raw))[-_PASSING_FAULT - 1 :, places].all(axis=0).any()
        said = " and ".join(f"'{name}' {_FAULTS[health]}" for name, health in failed.items())
        nothing = self._nothing(stream, INPUT_FAULT, f"{said}, so there is no advice for now.")
        if is_passing and "frozen" not in failed.values() and self._last and self._last[2].is_given:
            note = f"{said}. The advice stands as it was before that."
            return replace(self._last[2], time=nothing.time, present=nothing.present, note=note)
        return nothing

    def _rests_as_advised(self, name: str, value: Value | None) -> bool:
        advised = self._standing.get(name)
        if isinstance(value, float) and isinstance(advised, float):
            return bool(np.isclose(value, advised, rtol=1e-3, atol=0))  # as near as one sets it
        return value is not None and value == advised

    def _is_settling(self, stream: Stream, fitted: FittedQuestion) -> bool:
        """One move must have had its time before the next is made for gain."""
        settling = fitted.answers_within[1] * fitted.problem.plant.record.stride
        return self._given_at is not None and 0 <= stream.rows - self._given_at < settling

    def _standing_decisions(self, problem: Problem) -> np.ndarray | None:
        """Raw. None if the advice was for other decisions or categories than there are now."""
        columns, values = problem.spec.columns, []
        for name in (variable.name for variable in problem.spec.variables):
            if (value := self._standing.get(name)) is None or isinstance(value, str) != (name in columns.levels):
                return None
            values.append(columns.codes(name, [value])[0] if isinstance(value, str) else value)
        return np.array(values, float)

    def _advise(self, stream: Stream, problem: Problem, chosen: ChosenPoint, slack: np.ndarray) -> AdviceNow:
        spec, row = problem.spec, chosen.row
        assert row is not None and spec.current is not None
        adjusted = RiskAdjustedPrediction.at(spec, problem.plant, row[None])
        values = {name: own[:1].tolist()[0] for name, own in adjusted.values().items()}
        advised = {variable.name: values[variable.name] for variable in spec.variables}
        free = advised.keys() - {each.variable.name for each in problem.held}
        if self._standing.keys() != advised.keys() or any(advised[name] != self._standing[name] for name in free):
            self._standing, self._given_at = advised, stream.rows
        is_away = np.abs(row - spec.current)[spec.decision_columns] > dead_band(problem, slack / 2)
        moves = [(name, exact(value)) for (name, value), away in zip(advised.items(), is_away, strict=True) if away]
        notes = [f"Set {assignments(moves)}." if moves else "Stay where you are.", chosen.why]
        notes += [finding.message for finding in problem.findings]
        notes += [f"The newest measurement of '{name}' was rejected." for name in _rejected_last(stream)]
        notes += [_NO_LEVEL] * (spec.is_cautious and not problem.plant.record.is_log)
        blank, estimate = self._nothing(stream, chosen.status, " ".join(filter(None, notes))), adjusted.estimate
        ends = np.array([estimate.expected[0], estimate.low[0], estimate.high[0]]).T.tolist()
        return replace(
            blank,
            decisions=blank.decisions | advised,
            held=frozenset(advised.keys() - free),
            targets={name: Expectation(*own) for name, own in zip(blank.targets, ends, strict=False)},
            objectives={name: values[name] for name in blank.objectives},
        )

    def _nothing(self, stream: Stream, status: str, note: str) -> AdviceNow:
        section, predictor, decisions = self.study.optimize, stream.predictor, self._decisions(stream)
        assert section
        read = _named(predictor, stream.kept.raw[-1]) if len(stream.kept.raw) else {}
        conditions = _as_spelt([*section.scenarios[0], *section.fixed], predictor)
        return AdviceNow(
            time=_newest_time(stream),
            status=status,
            note=note,
            decisions=dict.fromkeys(decisions),
            present={name: read.get(name) for name in (*decisions, *conditions)},
            targets=dict.fromkeys(predictor.targets),
            objectives={name: None for name, objective in section.objectives.items() if objective.formula},
        )

    def _decisions(self, stream: Stream) -> list[str]:
        assert self.study.optimize
        return _as_spelt(self.study.optimize.decisions, stream.predictor)


def _as_spelt(names: Iterable[str], predictor: Predictor) -> list[str]:
    return [(matches(name, predictor.columns.sources) or [name])[0] for name in names]


def _named(predictor: Predictor, raw: np.ndarray) -> dict[str, Value]:
    """The inputs that have a value in this raw row."""
    named = predictor.columns.named(np.nan_to_num(raw, nan=UNSEEN)[None])
    return {name: own.tolist()[0] for (name, own), value in zip(named.items(), raw, strict=True) if np.isfinite(value)}


def _newest_time(stream: Stream) -> Any:
    clock, recent = stream.predictor.clock, stream.recent()
    return recent[clock.column].iloc[-1] if clock and len(recent) and clock.column in recent else None


def _rejected_last(stream: Stream) -> list[str]:
    kept = stream.kept
    verdicts = (own[np.isfinite(values)] for own, values in zip(kept.rejected.T, kept.measured.T, strict=True))
    return [name for name, own in zip(stream.predictor.targets, verdicts, strict=True) if own[-1:].any()]


def _situation(problem: Problem) -> np.ndarray:
    """The present inputs, and the targets under them, each in units of the least change that could alter the advice."""
    spec, plant = problem.spec, problem.plant
    assert spec.current is not None
    row = plant.as_now(np.where(np.isnan(spec.current), spec.scenarios[0].row, spec.current))
    spreads = np.ma.masked_invalid(plant.sample.raw).std(axis=0).filled(0) * _SAME_INPUT
    inputs = np.divide(row, spreads, out=np.zeros_like(row), where=spreads > 0)
    return np.append(inputs, plant.surface.steady(row[None], None).mean[0] / (_SAME_TARGET * plant.rmse + 1e-300))
