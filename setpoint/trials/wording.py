"""A plan and a verdict in words, from their summaries: for the terminal, the pages and MLflow."""

from collections.abc import Iterator, Mapping
from typing import Any

from setpoint.common.captions import Captions
from setpoint.common.wording import exact, number
from setpoint.results.summary import captions_in
from setpoint.results.terminal import warning_lines
from setpoint.trials.plan import Settings, TrialPlan
from setpoint.trials.stopping import IN_A_ROW

TITLES = {"confirm": "A trial of the advice", "edge": "Steps past the edge of the data", "step test": "A step test"}


def plan_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    yield from warning_lines(summary["warnings"])
    if summary.get("refusal"):
        yield f"No trial. {summary['refusal']}"
        return
    plan, captions = TrialPlan(**summary["trial"]), captions_in(summary)
    yield f"{TITLES[plan.kind]}: {summary['schedule']}"
    yield from (f"  {line}" for line in aim_lines(plan, captions))
    yield f"  {stop_line(plan, captions)}"


def aim_lines(plan: TrialPlan, captions: Captions) -> Iterator[str]:
    yield plan.why
    if plan.given:
        yield f"It is for {captions.assignments(plan.given.items())}."
    yield f"It sets {'; '.join(_settings_of(name, plan, captions) for name in plan.moved)}."
    if plan.chance is not None:
        promised = ", ".join(
            f"{captions.label(name)} {gain_in_words(name, gain, captions)}" for name, gain in plan.promised.items()
        )
        chance = "over 99%" if plan.chance > 0.99 else f"{plan.chance:.0%}"
        over = "" if plan.kind == "confirm" else f" of the whole step, over {settings(plan.base, captions)}"
        yield f"Promised{over}: {promised}. If that is true, the chance to confirm it is {chance}."


def _settings_of(name: str, plan: TrialPlan, captions: Captions) -> str:
    values = sorted({block.settings[name] for block in plan.blocks})
    last = captions.amount(name, exact(values[-1]))
    span = f"between {exact(values[0])} and {last}" if len(values) > 1 else f"to {last}"
    return f"{captions.tagged(name)} {span} (now {exact(plan.present[name])})"


def stop_condition(plan: TrialPlan) -> str:
    return f"{IN_A_ROW} readings in a row show that {'; or '.join(plan.stop_if)}" if plan.stop_if else ""


def stop_line(plan: TrialPlan, captions: Captions) -> str:
    back = f"go back to {settings(plan.home, captions)}"
    return f"Stop if {stop_condition(plan)}. Then, and at the end, {back}." if plan.stop_if else f"At the end, {back}."


def verdict_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    captions, followed = captions_in(summary), summary["followed"]
    yield from warning_lines(summary["warnings"])
    yield f"{summary['verdict'].capitalize()}. {summary['reason']}"
    for name, each in summary["gains"].items():
        interval = f"90% interval of the gain {number(each['low'])} to {number(each['high'])}"
        said = f"{gain_in_words(name, each['gain'], captions)} ({interval})"
        yield f"  {captions.label(name)}: {said}; promised {gain_in_words(name, each['promised'], captions)}"
    for each in summary["effects"]:
        change = f"{captions.amount(each['target'], each['change'])} ({number(each['low'])} to {number(each['high'])})"
        yield f"  The step in {captions.label(each['decision'])} changed {captions.label(each['target'])} by {change}"
    yield from (f"  '{text}': {limit_in_words(each)}" for text, each in summary["limits"].items())
    yield f"  {followed_line(followed, captions)}"


def gain_in_words(name: str, gain: float, captions: Captions) -> str:
    return f"{captions.amount(name, abs(gain))} {'better' if gain > 0 else 'worse'}" if gain else "unchanged"


def limit_in_words(record: Mapping[str, Any]) -> str:
    if not record["readings"]:
        return "no readings at the new settings"
    said = {True: "held", False: "broken", None: "in doubt"}[record["held"]]
    return f"{said}, with {record['within']:.1%} of {record['readings']:,} readings at the new settings within it"


def followed_line(followed: Mapping[str, Any], captions: Captions) -> str:
    late = f", {followed['late_by']} late" if followed["late_by"] else ""
    adjusted = ", ".join(["drift", *map(captions.label, followed["adjusted_for"])])
    return (
        f"{followed['blocks']} of {followed['planned']} blocks were found in the table{late}. Adjusted for {adjusted}."
    )


def settings(values: Settings, captions: Captions) -> str:
    return captions.settings((name, exact(value)) for name, value in values.items())
