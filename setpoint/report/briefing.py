"""The first screen's sentences: how sure the answer is, and what to do without one."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.formula import formula
from setpoint.common.wording import count, exact, number
from setpoint.decision.explanation.recommendation import SUPPORTED
from setpoint.decision.feasibility.refusals import INFEASIBLE, NOT_COVERED, REFUSED
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.report.content import Content, TargetView
from setpoint.results.caveats import READS_OFF, best_baseline

MOST_TARGETS, MOST_WARNINGS = 3, 3
LONGEST_OPENING = 600  # characters
REMEDIES = {
    INFEASIBLE: "Relax a constraint or widen a decision's bounds. `setpoint optimize` asks again without training, "
    "and on a plant `setpoint trial` plans steps past the data.",
    NOT_COVERED: "Ask about conditions that the table covers, or collect rows at these.",
    REFUSED: "Move the decisions on purpose. `setpoint trial` plans a step test, and `setpoint suggest` lab runs.",
}


def goals(spec: OptimizationSpec, captions: Captions) -> str:
    aims = [f"{'more' if each.goal == 'max' else 'less'} {captions.label(n)}" for n, each in spec.objectives.items()]
    limits = [_limit(text, spec, captions) for text in spec.section.constraints]
    return ", ".join(aims) + f"; keep {', '.join(limits)}" * bool(limits) + "."


def _limit(text: str, spec: OptimizationSpec, captions: Captions) -> str:
    """In plain names where it sets bounds to columns; any other formula is shown as it was typed."""
    bounds = spec.bounds_in(text)
    if not bounds or len(bounds) < len(formula(text).comparisons()):
        return text
    return ", ".join(f"{captions.label(n)} {'≥≤'[upper]} {captions.amount(n, exact(at))}" for n, upper, at in bounds)


def period(times: np.ndarray | None, rows: int) -> str:
    if times is None:
        return f"{count(rows, 'row')}, with no time stamps."
    first, last = pd.Series(times).agg(["min", "max"])
    if not isinstance(first, pd.Timestamp):
        return f"{count(rows, 'row')}, from time {exact(first)} to {exact(last)}."
    spelling = "%Y-%m-%d" if (last - first).days > 7 else "%Y-%m-%d %H:%M"
    return f"{count(rows, 'row')}, from {first:{spelling}} to {last:{spelling}}."


def opening(text: str) -> str:
    """The first sentences of a long text, each one whole."""
    ends = [found.start() + 1 for found in re.finditer(r"\.( |$)", text)] or [len(text)]
    return (
        text if len(text) <= LONGEST_OPENING else text[: max(ends[0], *(e for e in [0, *ends] if e <= LONGEST_OPENING))]
    )


def offsets(content: Content) -> list[str]:
    return [each.message for each in content.warnings if each.code == READS_OFF]


def cautions(content: Content) -> list[str]:
    """The most serious warnings that no other part of the first screen gives."""
    others = [each for each in content.warnings if each.code != "active_constraints" or not content.front]
    return [each.message for each in others if each.message not in offsets(content)][:MOST_WARNINGS]


def least_certain(targets: list[TargetView]) -> list[TargetView]:
    """All of a few targets; of many, those that are predicted worst."""
    if len(targets) <= MOST_TARGETS:
        return targets
    return sorted(targets, key=lambda target: (not target.no_skill, target.metrics["r2"]))[:MOST_TARGETS]


def accuracy(target: TargetView, recommending: bool, captions: Captions) -> str:
    """A sentence that follows the target's name."""
    if recommending and not pd.isna(free := target.metrics.get("free_run_rmse")):
        error = captions.amount(target.name, free)
        return f"is typically off by {error} with no measurement to correct it, as at a new setting."
    text = f"is typically off by {captions.amount(target.name, target.metrics['rmse'])}"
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
            listed = ", ".join(
                f"{content.captions.amount(name, error)} in {content.captions.label(name)}"
                for name, error in errors.items()
            )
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
