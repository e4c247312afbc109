"""A summary as lines of text, for the terminal, a notebook and the run's description in MLflow."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from setpoint.common.captions import Captions
from setpoint.common.wording import count, duration, number, quoted
from setpoint.results.champions import expectations, scenario_of, settings_of
from setpoint.results.summary import captions_in

MOST_CHAMPIONS, MOST_HELD = 5, 8


def rows_line(rows: dict[str, int]) -> str:
    if rows.get("test") and rows["test"] == rows["used"]:
        return f"Rows: {rows['read']:,} read, {rows['used']:,} used, each scored by a model that did not see it"
    return "Rows: " + ", ".join(f"{amount:,} {name}" for name, amount in rows.items())


def model_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    if rows := summary.get("rows"):
        yield rows_line(rows)
    captions = captions_in(summary)
    for target, scores in summary["metrics"].items():
        beside = ", ".join(
            f"{name} {number(error)}" for name, error in summary["baselines"][target].items() if error is not None
        )
        r2 = "undefined" if scores["r2"] is None else f"{scores['r2']:.3f}"
        errors = {name: captions.amount(target, score) for name, score in scores.items() if name.endswith("rmse")}
        yield f"{captions.tagged(target)}: test RMSE {errors['rmse']}, R² {r2} (baselines: {beside})"
        if scores.get("free_run_rmse"):
            yield f"  with no measurements to correct it, the RMSE is {errors['free_run_rmse']}"
        if scores.get("one_step_rmse"):
            yield f"  one step ahead, from the measured past, it would be {errors['one_step_rmse']}"
    yield from history_lines(summary.get("history"))


def history_lines(history: Mapping[str, float] | None) -> Iterator[str]:
    if history and history["rows"]:
        span = f" ({duration(history['seconds'])})" if "seconds" in history else ""
        yield f"The model is dynamic: a prediction needs the {count(int(history['rows']), 'row')}{span} before it."


def quality_line(qualities: Iterable[str]) -> str:
    return ", ".join(f"{rows:,} {quality}" for quality, rows in Counter(qualities).most_common())


def warning_lines(warnings: list[dict[str, Any]]) -> Iterator[str]:
    return (f"Warning: {warning['message']}" for warning in warnings)


def advice_lines(summary: Mapping[str, Any], setpoints_file: str) -> Iterator[str]:
    for champion in summary.get("champions", [])[:MOST_CHAMPIONS]:
        yield from _champion(champion, captions_in(summary))
    if scenarios := summary.get("scenarios"):
        statuses = ", ".join(f"{n} {status}" for status, n in Counter(each["status"] for each in scenarios).items())
        yield f"{count(len(scenarios), 'scenario')} ({statuses}): {setpoints_file}"
    if summary.get("refusal"):
        yield f"No recommendation. {summary['refusal']}"


def _champion(champion: dict[str, Any], captions: Captions) -> Iterator[str]:
    at = f" at {scenario_of(champion, captions)}" if champion["scenario"] else ""
    label = "" if champion["status"] == "supported" else f" ({champion['status']})"
    moved = settings_of(champion)
    unmoved = {name: moved.pop(name) for name in champion.get("held_decisions", ())}
    yield f"Champion{at}{label}: set {captions.settings(moved.items())}"
    varying = (champion.get("replay") or {}).get("varying", [])
    if held := unmoved | {name: value for name, value in champion["held"].items() if name not in varying}:
        shown = [item for item in held.items() if len(held) <= MOST_HELD or item[1] not in (0, "0", "", None)][
            :MOST_HELD
        ]
        rest = f" ({len(held) - len(shown)} more in the report)" if len(shown) < len(held) else ""
        yield f"  holding {captions.settings(shown)}{rest}"
    if varying:
        yield f"  with {quoted(map(captions.label, varying), MOST_HELD)} varying as in the data"
    yield f"  expect {', '.join(expectations(champion, captions))}"
    yield f"  {champion['gain']['text']}"
    if replay := champion.get("replay"):
        yield f"  {replay['text']}"
    if not champion["scenario"]:  # with scenarios, the rest is left to setpoints.csv and the report
        yield from (f"  {line}" for line in _reasons(champion))


def _reasons(champion: dict[str, Any]) -> Iterator[str]:
    yield champion["note"]
    if champion["stability"]:
        others = len(champion["alternatives"])
        yield champion["stability"]["text"] + f" See {count(others, 'other way')} in alternatives.csv." * bool(others)
