"""From the optimisation problem to a trial's plan."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from setpoint.common.errors import Finding, InputError
from setpoint.common.thresholds import EFFECT_MAX_DOUBT, TRIAL_POWER
from setpoint.common.wording import quoted
from setpoint.decision.feasibility.region import find_region
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.variables import misfits
from setpoint.decision.ranking.fronts import solve
from setpoint.trials import design
from setpoint.trials.adjustment import condition_effects, part_of
from setpoint.trials.aim import Aim, NothingToTryError, choose_aim, outright_breaches
from setpoint.trials.calendar import Calendar
from setpoint.trials.outlook import Outlook
from setpoint.trials.plan import PlannedBlock, Settings, TrialKind, TrialPlan
from setpoint.trials.sizing import Claim, Size, choose_size, settling_rows
from setpoint.trials.stopping import stop_rules

_ANY_ZONE = 86_400  # seconds: stamps without a zone may be so far from this machine's clock


def plan_trial(
    problem: Problem, calendar: Calendar, start: float | None = None, kind: TrialKind | None = None
) -> tuple[TrialPlan, list[Finding]]:
    """Raises `NothingToTryError` if no trial would help."""
    spec, plant = problem.spec, problem.plant
    if plant.present is None or not plant.effects:
        raise InputError(
            "A trial needs a log of the plant, with at least 20 readings of a target: set `data.time` or "
            "`data.ordered`. For the next runs in a lab, use `setpoint suggest`."
        )
    scenario = _scenario_now(problem)
    aim = choose_aim(problem, solve(problem, scenario), _present(problem, scenario), kind)
    outlook, rng = Outlook(problem, aim.anchor), np.random.default_rng([problem.seed, len(calendar.times)])
    aim = _with_short_settings(aim, outlook)

    promised = dict(zip(spec.objectives, outlook.gains(aim.base, aim.goal).tolist(), strict=True))
    settling = settling_rows(problem, aim)
    claims, size = _claims_and_size(problem, aim, promised, settling, calendar)
    doses = design.doses(design.contrasts(size.pairs, len(aim.factors), rng), aim.outward, _graded(problem, aim), rng)
    rows = _rows(aim, doses if aim.alternates else np.ones_like(doses), outlook)
    start = calendar.next_start(size.length) if start is None else start
    varied = {column for columns in aim.factors for column in columns}
    varied |= {column for table in spec.tables if varied & set(table.columns) for column in table.columns}
    conditions = [name for column, name in enumerate(plant.columns.sources) if column not in varied]
    plan = TrialPlan(
        kind=aim.kind,
        why=aim.why,
        present=_settings(problem, aim.present),
        base=_settings(problem, aim.base),
        goal=_settings(problem, aim.goal),
        factors=[[plant.columns.sources[column] for column in factor] for factor in aim.factors],
        home=_settings(problem, aim.anchor if outright_breaches(problem, aim.present) else aim.present),
        blocks=[
            PlannedBlock(
                start=start + place * size.length,
                end=start + (place + 1) * size.length,
                settings=_settings(problem, row),
                purpose=_purpose(aim, row),
            )
            for place, row in enumerate(rows)
        ],
        settling=settling * plant.record.stride * calendar.step,
        stop_if=stop_rules(problem, outlook.at(rows)),
        objectives=spec.objectives,
        promised={name: gain for name, gain in promised.items() if np.isfinite(gain) and aim.kind != "step test"},
        shares=dict(zip(spec.objectives, _gains_alone(aim, outlook).tolist(), strict=True)),
        claims=claims,
        chance=size.chance if claims else None,
        targets=spec.targets_used(),
        limits=spec.limits_on_targets,
        on_average=spec.section.limits == "on_average",
        conditions=conditions,
        given=_settings(problem, aim.anchor, [*spec.fixed, *spec.scenarios[scenario].columns]),
        adjustments=list(condition_effects(problem, aim.anchor, conditions)),
    )
    return plan, _findings(problem, plan, calendar)


def _scenario_now(problem: Problem) -> int:
    """The one that is most like the end of the log."""
    spec, plant = problem.spec, problem.plant
    assert plant.present is not None
    rows = np.vstack([plant.present, plant.seen])
    given = [{column: each.row[column] for column in each.columns} for each in spec.scenarios]
    return int(np.argmin([misfits(rows, spec.columns.text_sources, each, [])[0] for each in given]))


def _present(problem: Problem, scenario: int) -> np.ndarray:
    """The nearest row that can be set to where `optimize.current` says that the plant is, or else the log."""
    spec, row = problem.spec, find_region(problem, problem.spec.scenarios[scenario]).scenario.row.copy()
    for known in (problem.plant.present, spec.current):
        if known is not None:
            row[spec.decision_columns] = np.where(np.isnan(known), row, known)[spec.decision_columns]
    return Outlook(problem, row).operator.repair(row[None])[0]


def _with_short_settings(aim: Aim, outlook: Outlook) -> Aim:
    present, anchor, base, goal = outlook.settable(np.array([aim.present, aim.anchor, aim.base, aim.goal]))
    moved = [[column for column in factor if base[column] != goal[column]] for factor in aim.factors]
    if not any(moved):
        raise NothingToTryError("The study's sums and steps leave no room for the move that is needed.")
    factors, outward = list(filter(None, moved)), list(compress(aim.outward, moved))
    return replace(aim, present=present, anchor=anchor, base=base, goal=goal, factors=factors, outward=outward)


def _graded(problem: Problem, aim: Aim) -> list[bool]:
    free = [each.column for each in problem.spec.variables if each.options is None and each.bands is None]
    pairs = zip(aim.factors, aim.outward, strict=True)
    return [aim.kind != "confirm" and factor[0] in free and not is_outward for factor, is_outward in pairs]


def _rows(aim: Aim, doses: np.ndarray, outlook: Outlook) -> np.ndarray:
    rows, is_category = np.tile(aim.base, (len(doses), 1)), outlook.problem.spec.columns.text_sources
    for columns, own in zip(aim.factors, doses.T[..., None], strict=True):
        shares = np.where(is_category[columns], np.ceil(own), own)
        rows[:, columns] = (1 - shares) * aim.base[columns] + shares * aim.goal[columns]
    return outlook.settable(rows)


def _claims_and_size(
    problem: Problem, aim: Aim, promised: dict[str, float], settling: int, calendar: Calendar
) -> tuple[list[str], Size]:
    """A promised gain that no trial of bearable length would show is no claim, unless it is the only one."""
    spec, plant = problem.spec, problem.plant
    residuals = np.array([own.residual for own in plant.effects]).T
    gained = [name for name, gain in promised.items() if gain > 0 and spec.objectives[name].weight != 0]
    if not aim.alternates:
        return [], choose_size(problem, aim, [], settling, calendar)
    if aim.kind == "step test" or not gained:
        used = [] if aim.kind == "confirm" else [plant.targets.index(name) for name in spec.targets_used()]
        effects = [Claim(EFFECT_MAX_DOUBT * plant.effects[t].spread, residuals[:, t]) for t in used]
        return [], choose_size(problem, aim, effects, settling, calendar)
    claims = {name: Claim(promised[name], _noise(problem, aim, name, residuals), len(aim.factors)) for name in gained}
    while (size := choose_size(problem, aim, list(claims.values()), settling, calendar)).chance < TRIAL_POWER:
        if len(claims) == 1:
            break
        del claims[list(claims)[int(np.argmin(size.chances))]]
    return list(claims), size


def _noise(problem: Problem, aim: Aim, objective: str, residuals: np.ndarray) -> np.ndarray:
    """The log's unexplained part, as it would move this objective at the goal."""
    spec, at = problem.spec, Outlook(problem, aim.anchor).at(aim.goal[None])
    noise = np.zeros(len(residuals))
    for target in spec.target_places([f"`{objective}`"]):
        nudge = 1e-4 * problem.plant.effects[target].spread * (np.arange(len(spec.targets)) == target)
        slope = (spec.values(at.raw, at.estimate.expected + nudge)[objective] - at.values()[objective]) / nudge[target]
        noise += slope * residuals[:, target]
    return noise


def _settings(problem: Problem, row: np.ndarray, columns: list[int] | None = None) -> Settings:
    """Of the decisions, unless other columns are named."""
    sources, named = problem.spec.columns.sources, problem.spec.columns.named(row[None])
    chosen = problem.spec.decision_columns if columns is None else columns
    return {sources[column]: named[sources[column]].tolist()[0] for column in chosen}


def _gains_alone(aim: Aim, outlook: Outlook) -> np.ndarray:
    """(objectives, varied decisions)."""
    alone = (np.where(np.arange(len(aim.base)) == column, aim.goal, aim.base) for column in chain(*aim.factors))
    return np.nan_to_num([outlook.gains(aim.base, row) for row in alone]).T


def _purpose(aim: Aim, row: np.ndarray) -> str:
    columns = [column for own in aim.factors for column in own]
    if aim.kind == "confirm":
        return "advised" if (row[columns] == aim.goal[columns]).all() else "present"
    outward = [column for factor in compress(aim.factors, aim.outward) for column in factor]
    return "past the edge" if (row[outward] != aim.base[outward]).any() else "baseline" if outward else "step"


def _findings(problem: Problem, plan: TrialPlan, calendar: Calendar) -> list[Finding]:
    findings = []
    if calendar.has_dates and plan.blocks[0].end < time.time() - _ANY_ZONE:
        findings.append(Finding("start_in_the_past", "The plan begins in the past. Choose its time with --start."))
    if plan.chance is not None and plan.chance < TRIAL_POWER:
        message = (
            f"The gain in {quoted(plan.claims)} is small beside the plant's own variation: this trial has a "
            f"{plan.chance:.0%} chance to show it, and one with enough would be longer than the log."
        )
        findings.append(Finding("trial_too_short", message))
    if plan.limits and (blind := [each.variable.name for each in problem.held if each.variable.name in plan.varied]):
        message = f"Nothing tells what {quoted(blind)} does to the limits. Watch the first steps closely."
        findings.append(Finding("steps_untested", message))
    return findings + list(_varying_conditions(problem, plan))


def _varying_conditions(problem: Problem, plan: TrialPlan) -> Iterator[Finding]:
    """Those that the study takes as given, though their recent swings move a limited target by more than its error."""
    plant, limited = problem.plant, problem.spec.targets_used(plan.limits)
    recent = plant.columns.named(plant.record.raw[len(plant.record.raw) // 2 :])
    for effect in (each for each in plan.adjustments if each.condition in plan.given and each.target in limited):
        if part_of(effect, recent[effect.condition]).std() > plant.rmse[plant.targets.index(effect.target)]:
            at = problem.captions.assignments([(effect.condition, plan.given[effect.condition])])
            message = (
                f"The plan keeps the limits only at {at}, and lately that has varied enough to matter. Hold it there, "
                "or leave it out of `fixed` and `scenarios` and plan again."
            )
            yield Finding("condition_varies", message)
