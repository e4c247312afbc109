"""How MLflow's UI shows a study: the table of its runs, and each run's name and description."""

import json
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from mlflow.entities import Experiment

from setpoint.common.wording import number
from setpoint.results import terminal
from setpoint.results.summary import Summary

VIEW, DESCRIPTION = "mlflow.sharedViewState.runs", "mlflow.note.content"
# The metrics that are columns of the table, by the start of their keys.
_SHOWN = (
    *("test.rmse.", "front.hypervolume", "champion.", "rows.used"),
    *("rows.measured", "measured.hypervolume", "best.", "held_out_r2."),
    *("gain.", "promised.", "within_limits"),
)
_MOST_OF_A_KIND, _MOST_IN_A_NAME = 6, 3
_LONGEST_TAG, _CUT = 5000, "\n    ... The rest is in summary.json."
_NOT_GENAI = "workflowType=machine_learning"


@dataclass(frozen=True)
class RunText:
    """A run's outcome in words."""

    headline: list[str]  # a few short phrases, for its name
    lines: list[str]  # its description

    @classmethod
    def of_a_flow(cls, summary: Summary) -> "RunText":
        document = summary.document()
        headline = [summary.decision] if summary.decision else []
        if errors := [scores["rmse"] for scores in document["metrics"].values()]:
            headline.append(f"RMSE {first_few(errors)}")
        if summary.refusal:
            headline.append("no recommendation")
        lines = [*terminal.model_lines(document), *terminal.warning_lines(document["warnings"])]
        return cls(headline, [*lines, *terminal.advice_lines(document, "setpoints.csv")])


def first_few(values: list[float]) -> str:
    return ", ".join(map(number, values[:_MOST_IN_A_NAME])) + ", …" * (len(values) > _MOST_IN_A_NAME)


def outcome_tags(summary: Summary, command: str, run_id: str, text: RunText | None = None) -> dict[str, str]:
    """The run's name, description, status and warning codes."""
    text = text or RunText.of_a_flow(summary)
    wrapped = [part for line in text.lines for part in textwrap.wrap(line, 120, subsequent_indent="    ")]
    description = textwrap.indent("\n".join(wrapped), "    ")  # it is Markdown: indented, users' names stay text
    if len(description) > _LONGEST_TAG:
        description = description[: _LONGEST_TAG - len(_CUT)] + _CUT
    return {
        "mlflow.runName": " · ".join([f"{command} {run_id[:6]}", *text.headline]),
        DESCRIPTION: description,
        "setpoint.status": summary.status,
        "setpoint.warnings": ", ".join(dict.fromkeys(each["code"] for each in summary.document()["warnings"])),
    }


def view_of_runs(earlier: str | None, metrics: Iterable[str]) -> str:
    """The UI's table with the columns that matter, those of earlier runs included."""
    known = [*(f"metrics.`{key}`" for key in metrics), *json.loads(earlier or "{}").get("selectedColumns", [])]
    columns = []
    for kind in _SHOWN:
        columns += [each for each in dict.fromkeys(known) if each.startswith(f"metrics.`{kind}")][:_MOST_OF_A_KIND]
    name, columns = "attributes.`Run Name`", [*columns, "params.`data_hash`"]
    # The table loads 100 runs at a time, folded child runs included. The filter leaves those out.
    view = {"searchFilter": "tags.`setpoint.command` LIKE '%'", "selectedColumns": columns}
    widths = {name: 380} | {each: 7 * len(each) for each in columns}  # in pixels: a key's scenario is at its end
    return json.dumps(view | {"columnOrder": list(widths), "columnWidths": widths})  # only ordered ones get a width


def address_of_runs(study: Experiment | None) -> str:
    """Within the UI, whose own first page is about GenAI traces. Without a study, the list of experiments."""
    if study is None:
        return f"#/experiments?{_NOT_GENAI}"
    return f"#/experiments/{study.experiment_id}/runs?{_NOT_GENAI}" + "&viewStateShareKey=runs" * (VIEW in study.tags)
