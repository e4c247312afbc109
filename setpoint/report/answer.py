"""A scenario's answer in words: what to set, what to expect, and what stops it from being better."""

from dataclasses import dataclass, replace

import numpy as np

from setpoint.common.arrays import evenly
from setpoint.common.captions import Captions
from setpoint.common.wording import beside_limits, count, exact
from setpoint.decision.explanation.benefit import OutcomeChange
from setpoint.decision.explanation.recommendation import Recommendation, Setpoint
from setpoint.report.content import FrontView
from setpoint.report.tables import cell

# On the first screen. Objectives and limited targets are all there, however many.
MOST_SCENARIOS, MOST_SETTINGS, MOST_OUTCOMES, MOST_HELD = 5, 8, 4, 4


@dataclass(frozen=True)
class SettingLine:
    title: str
    tag: str  # empty if the title says as much
    advised: str
    present: str


@dataclass(frozen=True)
class OutcomeLine:
    title: str
    limit: str
    matters: bool  # it is an objective, or has a limit
    expected: str
    interval: str
    present: str
    change: str


@dataclass(frozen=True)
class Answer:
    when: str
    status: str
    note: str
    present: str  # what the advice is compared with: "now" or "typical"
    settings: list[SettingLine]
    outcomes: list[OutcomeLine]  # those that matter first
    presses_on: str

    @classmethod
    def of(cls, setpoint: Setpoint, front: FrontView | None, captions: Captions) -> "Answer":
        when = captions.assignments(setpoint.scenario.items())
        if not (front and isinstance(setpoint, Recommendation)):
            return cls(when, setpoint.status, setpoint.note, "", [], [], "")
        before = setpoint.benefit.decisions
        return cls(
            when,
            setpoint.status,
            setpoint.note,
            "now" if setpoint.benefit.over == "current" else "typical",
            [
                SettingLine(captions.title(n), captions.tag(n), exact(setpoint.rounded[n]), cell(before[n]))
                for n in front.decisions
            ],
            sorted((_outcome(setpoint, name, front, captions) for name in front.outcomes), key=lambda o: not o.matters),
            "; ".join(each.text for each in setpoint.active_constraints),
        )

    def brief(self) -> "Answer":
        mattering = sum(each.matters for each in self.outcomes)
        return replace(
            self, settings=self.settings[:MOST_SETTINGS], outcomes=self.outcomes[: max(mattering, MOST_OUTCOMES)]
        )


def first_screen(answers: list[Answer]) -> tuple[list[Answer], str]:
    """An even choice of the scenarios, and a phrase for what did not fit."""
    shown = [answers[place].brief() for place in evenly(len(answers), MOST_SCENARIOS)]
    whole = max(answers, key=lambda each: len(each.settings))
    hidden = {
        "more scenario": len(answers) - len(shown),
        "more decision": len(whole.settings) - len(whole.brief().settings),
        "more outcome": len(whole.outcomes) - len(whole.brief().outcomes),
    }
    return shown, ", ".join(count(amount, noun) for noun, amount in hidden.items() if amount)


def held(front: FrontView, captions: Captions) -> str:
    """In a recipe most parts are zero, so the others come first."""
    named = sorted(front.held.items(), key=lambda item: item[1] == 0)[:MOST_HELD]
    rest = len(front.held) - len(named)
    return captions.assignments(named) + f" and {rest} more" * bool(rest)


def _outcome(champion: Recommendation, name: str, front: FrontView, captions: Captions) -> OutcomeLine:
    ends = front.limits.get(name, (-np.inf, np.inf))
    limit = " and ".join(f"{sign} {exact(end)}" for sign, end in zip("≥≤", ends, strict=True) if np.isfinite(end))
    change, target = champion.benefit.objectives.get(name), champion.targets.get(name)
    marks = list(filter(np.isfinite, ends))
    before = change.before if change else champion.benefit.targets.get(name, np.nan)
    return OutcomeLine(
        captions.title(name),
        limit,
        name in champion.objectives or name in front.limited,
        beside_limits(target.expected if target else champion.objectives[name], marks),
        f"{beside_limits(target.low, marks)} to {beside_limits(target.high, marks)}" if target else "",
        beside_limits(before, marks) if np.isfinite(before) else "",
        _gain(change),
    )


def _gain(change: OutcomeChange | None) -> str:
    if change is None or not np.isfinite(change.improvement):
        return ""
    if not change.improvement:
        return "the same"
    unsure = "" if change.exceeds_error else " (unsure)"
    return f"{cell(abs(change.improvement))} {'better' if change.improvement > 0 else 'worse'}{unsure}"
