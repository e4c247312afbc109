"""The first screen's tables. They are cut to fit it, and the page gives them in full further down."""

from setpoint.common.arrays import evenly
from setpoint.common.wording import count
from setpoint.decision.explanation.benefit import OutcomeChange
from setpoint.decision.explanation.recommendation import Setpoint
from setpoint.report.content import FrontView
from setpoint.report.style import short
from setpoint.report.tables import MISSING, TableView, cell, expected, interval, outcomes, with_interval

MOST_ROWS, MOST_SCENARIOS, MOST_HELD = 6, 5, 4
MOST_CONDITIONS, MOST_SETTINGS, MOST_COLUMNS = 2, 5, 8


def settings(front: FrontView) -> TableView:
    """What to set, when there is one champion."""
    champion = front.champions[0]
    rows = [[name, cell(champion.decisions[name]), cell(champion.benefit.decisions[name])] for name in front.decisions]
    return TableView(["Decision", "Set to", champion.benefit.over.capitalize()], rows, [False, True, True])


def expectations(front: FrontView) -> TableView:
    """What to expect, when there is one champion."""
    champion = front.champions[0]
    changes = champion.benefit.objectives
    rows = [
        [name, cell(expected(champion, name)), interval(champion.targets.get(name)), _gain(changes.get(name))]
        for name in _objectives_first(front)
    ]
    return TableView(
        ["Outcome", "Expect", "90% interval", f"Beside {champion.benefit.over}"], rows, [False, True, True, True]
    )


def cut(table: TableView) -> TableView:
    most = 44 if len(table.header) < 4 else 24
    rows = [[short(text, most) for text in row] for row in table.rows[:MOST_ROWS]]
    return TableView(table.header, rows, table.numeric, len(table.rows) - len(rows))


def scenarios(setpoints: list[Setpoint], front: FrontView) -> tuple[TableView, str]:
    """An even choice of the scenarios, and a phrase for what did not fit."""
    shown = [setpoints[place] for place in evenly(len(setpoints), MOST_SCENARIOS)]
    given = sorted(front.scenario_columns, key=lambda name: len({each.scenario[name] for each in setpoints}) == 1)
    conditions, moved = given[:MOST_CONDITIONS], front.decisions[:MOST_SETTINGS]
    results = _objectives_first(front)[: min(MOST_COLUMNS - len(conditions) - len(moved), 4)]
    rows = [
        [
            *(short(cell(each.scenario[name]), 18) for name in conditions),
            *(short(cell(each.decisions.get(name)), 18) for name in moved),
            *(with_interval(each, name) for name in results),
            each.status,
        ]
        for each in shown
    ]
    groups = [("When", len(conditions)), ("Set", len(moved)), ("Expect (90% interval)", len(results)), ("", 1)]
    header = [*(short(name, 30) for name in [*conditions, *moved, *results]), "Status"]
    hidden = {
        "more scenario": len(setpoints) - len(shown),
        "more condition": len(given) - len(conditions),
        "more decision": len(front.decisions) - len(moved),
        "more outcome": len(outcomes(front)) - len(results),
    }
    table = TableView(header, rows, [False] * len(header), groups=[group for group in groups if group[1]])
    return table, ", ".join(count(amount, noun) for noun, amount in hidden.items() if amount)


def held(front: FrontView) -> str:
    """In a recipe most parts are zero, so the others come first."""
    named = sorted(front.held.items(), key=lambda item: item[1] == 0)[:MOST_HELD]
    rest = len(front.held) - len(named)
    listed = ", ".join(f"{short(name, 24)} = {short(cell(value), 32)}" for name, value in named)
    return f"{listed} and {rest} more" if rest else listed


def _objectives_first(front: FrontView) -> list[str]:
    return sorted(outcomes(front), key=lambda name: all(objective.name != name for objective in front.objectives))


def _gain(change: OutcomeChange | None) -> str:
    if change is None or cell(change.improvement) == MISSING:
        return MISSING
    if not change.improvement:
        return "the same"
    unsure = "" if change.exceeds_error else " (unsure)"
    return f"{cell(abs(change.improvement))} {'better' if change.improvement > 0 else 'worse'}{unsure}"
