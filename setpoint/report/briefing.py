"""The first screen's sentences: how sure the answer is, and what to do without one."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from setpoint.common.wording import count, number
from setpoint.decision.explanation.recommendation import SUPPORTED
from setpoint.decision.feasibility.refusals import INFEASIBLE, NOT_COVERED, REFUSED
from setpoint.report.content import Content, TargetView
from setpoint.results.caveats import best_baseline

MOST_TARGETS = 3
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
    if baseline := best_baseline(target.baselines):
        text += f", against {number(baseline[1])} for {baseline[0]}"
    coverage = target.metrics["coverage"]
    return f"{text}." if pd.isna(coverage) else f"{text}. Its interval held {coverage:.0%} of test readings."


def data_support(content: Content) -> Iterator[str]:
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
    else:
        yield f"{champion.status.capitalize()}. {champion.note}"
        if champion.stability:
            yield champion.stability.text


def remedies(content: Content) -> list[str]:
    steps = [remedy for status, remedy in REMEDIES.items() if status in content.refusal_statuses]
    if REFUSED in content.refusal_statuses and any(target.no_skill for target in content.targets):
        steps.insert(0, "Add the inputs that really drive the target, and check its sensor and its time stamps.")
    return steps
