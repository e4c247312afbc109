"""Tables for Prefect's UI."""

import json
import re

import pandas as pd
from prefect.artifacts import create_table_artifact

from setpoint.decision.explanation.advice import Advice, setpoints_table
from setpoint.decision.problem.spec import OptimizationSpec

_MARKUP = re.compile(r"[\[<*`~|\\@\r\n]|://|www\.|(?<!\w)_|&#?\w+;|^\s*(?:[#>]|[-+]\s|\d+[.)]\s)")


def publish_leaderboard(leaderboard: pd.DataFrame) -> None:
    _publish("setpoint-leaderboard", leaderboard, "Every model that was tried, best first.")


def publish_setpoints(spec: OptimizationSpec, advice: Advice) -> None:
    _publish("setpoint-setpoints", setpoints_table(spec, advice.setpoints), "What to set in each scenario.")


def _publish(key: str, table: pd.DataFrame, description: str) -> None:
    """Prefect keeps the versions of one key together, so successive runs can be compared."""
    rows = json.loads(table.to_json(orient="records", double_precision=15))  # plain numbers, and null for NaN
    create_table_artifact([{name: _as_text(cell) for name, cell in row.items()} for row in rows], key, description)


def _as_text(cell: object) -> object:
    """Prefect's older UI reads a cell as Markdown. In a code span, a user's text cannot become a link or an image."""
    if not (isinstance(cell, str) and _MARKUP.search(cell)):
        return cell
    fence = "`" * (1 + max(map(len, re.findall("`+", cell)), default=0))
    return f"{fence} {' '.join(cell.split())} {fence}"
