"""A retraining's outcome in words: for the terminal, and as Markdown."""

import re
import string
from collections.abc import Iterator

from setpoint.common.wording import count, number, quoted
from setpoint.results.result import Result, closing_lines, shortest
from setpoint.results.summary import captions_in
from setpoint.results.terminal import warning_lines

PROMOTED, KEPT, UNCHANGED = "promoted", "kept", "unchanged"
_MARKUP = re.compile(f"[{re.escape(string.punctuation)}]")


def headline(decision: str, reason: str) -> str:
    return f"Decision: {decision}. {reason}"


def outcome_lines(result: Result) -> Iterator[str]:
    summary, captions = result.summary, captions_in(result.summary)
    yield headline(summary["decision"], summary["reason"])
    for each in summary.get("recent", []):
        if each["rows"]:
            tested = f", against {number(each['test_rmse'])} in its test" if each["test_rmse"] else ""
            whose = "former champion" if summary["decision"] == PROMOTED else "champion"
            rows = count(each["rows"], "new row")
            error = captions.amount(each["target"], each["rmse"])
            yield f"{captions.tagged(each['target'])}: the {whose}'s RMSE on {rows} is {error}{tested}"
    if any(each["readings"] for each in summary.get("drift", [])):
        for status in ("drifted", "no data", "stable"):
            if names := [each["column"] for each in summary["drift"] if each["status"] == status]:
                yield f"{status.capitalize()}: {quoted(map(captions.tagged, names))}"
    for each in summary.get("drift", []):
        if each["status"] == "drifted" and (bias := each.get("from the model")):
            way = "above" if bias > 0 else "below"
            size = captions.amount(each["column"], abs(bias))
            yield f"{captions.tagged(each['column'])}: on average {size} {way} what the inputs alone foretell"
    yield from summary.get("moved", [])
    if summary["decision"] != UNCHANGED:
        yield from closing_lines(result)
        return
    yield from warning_lines(result.warnings)
    if summary.get("refusal"):
        yield f"No recommendation. {summary['refusal']}"
    yield f"Report: {shortest(result.folder / 'report.html')}"


def outcome_markdown(result: Result) -> str:
    """Every line is escaped whole, so that no name can become a link, an image or a tag."""
    _, *lines = outcome_lines(result)
    title = f"## {_escaped(result.summary['name'])}: {result.summary['decision']}"
    items = [f"{'  ' * line.startswith(' ')}- {_escaped(line)}" for line in lines]
    return "\n".join([title, "", _escaped(result.summary["reason"]), "", *items, ""])


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
