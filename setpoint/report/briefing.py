"""The first screen's sentences: how sure the answer is, what to beware of, and what to do without one."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from setpoint.common.wording import count, number, quoted
from setpoint.decision.explanation.recommendation import SUPPORTED
from setpoint.decision.feasibility.refusals import INFEASIBLE, NOT_COVERED, REFUSED
from setpoint.report.content import Content, TargetView

MOST_TARGETS = 3
LEAST_COVERAGE, FEWEST_TO_JUDGE_COVERAGE = 0.8, 30
BASELINES = {
    "mean": "always guessing the mean",
    "linear": "a straight-line fit",
    "ridge": "a damped straight-line fit",
    "polynomial": "a polynomial fit",
    "last value": "the last measurement",
}
# Warnings about the answer itself come before those about the table.
GRAVEST = (
    *("weak_model", "extrapolation", "limits_unlikely", "scenario_refused", "process_changed", "gain_contradicted"),
    *("unlike_nearest_rows", "closed_loop", "consequence", "decision_held", "scenario_untested"),
)
REMEDIES = {
    INFEASIBLE: "Relax a constraint or widen a decision's bounds. `setpoint optimize` asks again without training.",
    NOT_COVERED: "Ask about conditions that the table covers, or collect rows at these.",
    REFUSED: "Collect rows in which the decisions are moved on purpose: a step test, or planned experiments.",
}


def least_certain(targets: list[TargetView]) -> list[TargetView]:
    """All of a few targets; of many, those that are predicted worst."""
    if len(targets) <= MOST_TARGETS:
        return targets
    return sorted(targets, key=lambda target: (not target.no_skill, target.metrics["r2"]))[:MOST_TARGETS]


def accuracy(target: TargetView, recommending: bool) -> str:
    """A sentence that follows the target's name."""
    if recommending and not pd.isna(free := target.metrics.get("free_run_rmse")):
        return f"is typically off by {number(free)} with no measurement to correct it, as at a new setting."
    text = f"is typically off by {number(target.metrics['rmse'])}"
    if rival := _best_baseline(target):
        text += f", against {number(rival[1])} for {rival[0]}"
    coverage = target.metrics["coverage"]
    return f"{text}." if pd.isna(coverage) else f"{text}. Its interval held {coverage:.0%} of test readings."


def backing(content: Content) -> Iterator[str]:
    """What the data say of the recommended points themselves."""
    if content.front is None:
        return
    champion = content.front.champions[0]
    if not content.targets:
        errors = {name: error for name, error in champion.support.errors.items() if not pd.isna(error)}
        if errors := dict(list(errors.items())[:MOST_TARGETS]):
            listed = ", ".join(f"{number(error)} in {name}" for name, error in errors.items())
            yield f"Near {'the first' if champion.scenario else 'this'} point the model is typically off by {listed}."
    if content.setpoints:
        statuses = Counter(each.status for each in content.setpoints)
        listed = ", ".join(f"{amount} {status}" for status, amount in statuses.most_common())
        if set(statuses) == {SUPPORTED}:
            yield "Every scenario is supported: test rows lie near its point."
        else:
            yield f"Of {count(len(content.setpoints), 'scenario')}: {listed}. Supported means test rows lie near."
        if close := sum("close call" in each.stability.text for each in content.front.champions if each.stability):
            yield f"In {count(close, 'scenario')} the choice is a close call: small changes would favour another point."
    else:
        yield f"{champion.status.capitalize()}. {champion.note}"
        if champion.stability:
            yield champion.stability.text


def cautions(content: Content) -> list[str]:
    """The run's warnings, and what the figures themselves give away; the gravest first."""
    grave = [warning.message for code in GRAVEST for warning in content.warnings if warning.code == code]
    rest = [warning.message for warning in content.warnings if warning.code not in GRAVEST]
    return [*grave, *_of_the_model(content.targets), *_of_the_champions(content), *rest]


def remedies(content: Content) -> list[str]:
    steps = [remedy for status, remedy in REMEDIES.items() if status in content.refusal_statuses]
    if REFUSED in content.refusal_statuses and any(target.no_skill for target in content.targets):
        steps.insert(0, "Add the inputs that really drive the target, and check its sensor and its time stamps.")
    return steps


def _best_baseline(target: TargetView) -> tuple[str, float] | None:
    known = [(BASELINES.get(name, name), error) for name, error in target.baselines.items() if not pd.isna(error)]
    return min(known, key=lambda baseline: baseline[1], default=None)


def _of_the_model(targets: list[TargetView]) -> Iterator[str]:
    for target in (target for target in targets if not target.no_skill):
        if (rival := _best_baseline(target)) and rival[1] < 0.95 * target.metrics["rmse"]:
            yield f"On the test rows, {rival[0]} predicts '{target.name}' better than the model does."
        enough = (target.predictions["part"] == "test").sum() >= FEWEST_TO_JUDGE_COVERAGE
        if enough and (coverage := target.metrics["coverage"]) < LEAST_COVERAGE:
            yield f"The 90% interval of '{target.name}' is too narrow: it held {coverage:.0%} of test readings."


def _of_the_champions(content: Content) -> Iterator[str]:
    champions = content.front.champions if content.front else []
    slight = Counter(
        name
        for champion in champions
        for name, change in champion.gain.objectives.items()
        if change.gain > 0 and change.exceeds_error is False
    )
    if slight:
        where = "In some scenarios, the" if min(slight.values()) < len(champions) else "The"
        yield f"{where} gain in {quoted(slight)} over {champions[0].gain.over} operation is within the model's error."
    if len(champions) == 1 and (limits := champions[0].presses_on):
        yield f"The point presses on {'; '.join(limit.text for limit in limits)}."
