"""A results folder, as Python and the command line show it."""

import json
import os
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

import setpoint
from setpoint.common.wording import count
from setpoint.predictor.predictor import Predictor
from setpoint.results import terminal
from setpoint.results.manifest import SUMMARY
from setpoint.results.tables import read_result_table

_MOST_REASONS = 12


@dataclass(frozen=True)
class Result:
    """A view of a results folder."""

    folder: Path

    @cached_property
    def summary(self) -> dict[str, Any]:
        return json.loads((Path(self.folder) / SUMMARY).read_text(encoding="utf-8"))

    @property
    def status(self) -> str:
        return self.summary["status"]

    @property
    def run_id(self) -> str:
        return self.summary["run_id"]

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        return self.summary["metrics"]

    @property
    def warnings(self) -> list[dict[str, Any]]:
        return self.summary["warnings"]

    @property
    def pareto(self) -> pd.DataFrame | None:
        return self.table("pareto")

    @property
    def setpoints(self) -> pd.DataFrame | None:
        return self.table("setpoints")

    @property
    def leaderboard(self) -> pd.DataFrame | None:
        return self.table("leaderboard")

    @cached_property
    def model(self) -> Predictor:
        """As `setpoint.load` gives it: the advice of its stream comes from the layers above this one."""
        return setpoint.load(Path(self.folder))

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.model.predict(frame)

    def table(self, name: str) -> pd.DataFrame | None:
        """A CSV file of the results, if this run wrote it."""
        file = f"{name}.csv"
        return read_result_table(Path(self.folder) / file) if file in self.summary["files"] else None

    def _repr_html_(self) -> str | None:
        """In a notebook: what the command line ends with, and the main figures."""
        if "metrics" not in self.summary:  # a check or a suggestion has no model
            return None
        lines = "\n".join(closing_lines(self))
        files = [
            file for pattern in ("front-1.svg", "figures/*-1.svg") for file in sorted(Path(self.folder).glob(pattern))
        ]
        pictures = (b64encode(file.read_bytes()).decode() for file in files)
        images = "".join(f'<img width="440" alt="Figure" src="data:image/svg+xml;base64,{each}">' for each in pictures)
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h3>{escape(self.summary["name"])}</h3>'
            f'<pre style="white-space: pre-wrap">{escape(lines)}</pre>{images}</div>'
        )


def closing_lines(result: Result) -> Iterator[str]:
    """What `run` and `optimize` end with."""
    yield from terminal.model_lines(result.summary)
    if "effects.csv" in result.summary["files"]:
        chosen = result.leaderboard.query("status == 'chosen'")["model"].iloc[0]  # type: ignore[union-attr]
        yield f"The factorial search chose {chosen}; see effects.csv and anova.csv."
    yield from terminal.warning_lines(result.warnings)
    yield from terminal.advice_lines(result.summary, shortest(result.folder / "setpoints.csv"))
    yield f"Report: {shortest(result.folder / 'report.html')}"


def check_lines(result: Result) -> Iterator[str]:
    """What `check` ends with."""
    yield terminal.rows_line(result.summary["rows"])
    if (rejected := result.table("rejected")) is not None:
        for reason, rows in rejected["reason"].value_counts().head(_MOST_REASONS).items():
            yield f"  {count(rows, 'row')} left out: {reason}"
    yield from terminal.warning_lines(result.warnings) if result.warnings else ["No faults were found."]
    yield from check_files(result.folder)


def check_files(folder: Path) -> Iterator[str]:
    yield f"The table as it was understood: {shortest(folder / 'table.csv')}"
    yield f"Trends, with what was left out or changed: {shortest(folder / 'report.html')}"


def shortest(path: Path) -> str:
    """Relative to the working folder, if it lies inside it."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
