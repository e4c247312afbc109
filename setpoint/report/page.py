"""The report: one HTML file that needs no network."""

from dataclasses import dataclass, replace

import plotly.graph_objects as go

from setpoint.common.arrays import evenly
from setpoint.common.captions import Captions
from setpoint.decision.explanation.recommendation import EXTRAPOLATION, Recommendation
from setpoint.report import answer, briefing, effect_figures, front_figures, model_figures, picker, tables
from setpoint.report.content import Content, FrontView
from setpoint.report.templates import template

# These keep the file small and the browser quick, however large the study.
MOST_CELLS_OF_FRONTS, CELLS_OF_A_SCENARIO = 100_000, 1000  # the second is for its tables and its figures' frames
MOST_POINTS_IN_A_PART = 1500
MOST_POINTS_OF_ALL_TARGETS = 15_000


@dataclass(frozen=True)
class _Scenario:
    title: str
    champion: Recommendation
    size: int
    projections: list[go.Figure]
    decision_space: list[go.Figure]
    json: str
    alternatives: tables.TableView


@dataclass(frozen=True)
class _Fit:
    name: str
    figures: list[go.Figure]
    over_time: list[go.Figure]
    thinned: bool
    influences: list[go.Figure]


def render(content: Content) -> str:
    front, captions = content.front, content.captions
    answers = [
        answer.Answer.of(each, front, captions) for each in content.setpoints or (front.champions if front else [])
    ]
    brief, hidden = answer.first_screen(answers) if answers else ([], "")
    return template("page.html").render(
        content=content,
        captions=captions,
        front=front,
        answers=answers,
        brief=brief,
        hidden=hidden,
        held=answer.held(front, captions) if front else "",
        scenarios=_scenarios(front, captions) if front else [],
        extrapolation=front and any(champion.status == EXTRAPOLATION for champion in front.champions),
        curves=front_figures.scenario_curves(content.setpoints, captions),
        step_responses=effect_figures.step_responses(content.step_responses, captions),
        replays=effect_figures.replays(front, captions) if front else [],
        fits=_fits(content),
        losses=model_figures.losses(content.curves),
        bands=front_figures.BANDS,
        briefing=briefing,
        certain=briefing.least_certain(content.targets),
        warnings=[finding.message for finding in content.warnings],
        remedies=briefing.remedies(content),
    )


def _scenarios(front: FrontView, captions: Captions) -> list[_Scenario]:
    cells = CELLS_OF_A_SCENARIO + max(map(len, front.points)) * (len(front.decisions) + 3 * len(front.outcomes))
    scenarios = []
    for index in evenly(len(front.points), max(MOST_CELLS_OF_FRONTS // cells, 1)):
        champion, settings = front.champions[index], front.choices[index].settings
        points = front.points[index].assign(**settings)
        is_drawn = len(points) > 1
        scenarios.append(
            _Scenario(
                title=captions.assignments(champion.scenario.items()),
                champion=champion,
                size=len(points),
                projections=front_figures.projections(points, front.objectives, captions) if is_drawn else [],
                decision_space=front_figures.decision_space(points, front.decisions, front.objectives[0], captions)
                if is_drawn
                else [],
                json=picker.front_json(front, index, captions),
                alternatives=tables.alternatives(champion, settings, captions),
            )
        )
    return scenarios


def _fits(content: Content) -> list[_Fit]:
    fits, captions = [], content.captions
    effects = [replace(each, name=captions.title(each.name)) for each in content.local_effects]
    for place, target in enumerate(content.targets):
        most = min(MOST_POINTS_IN_A_PART, MOST_POINTS_OF_ALL_TARGETS // len(content.targets))
        rows, title = model_figures.rows_to_draw(target.predictions, most), captions.title(target.name)
        figures = [
            model_figures.parity(title, rows),
            model_figures.residuals(title, rows),
            model_figures.beside_baselines(target),
        ]
        over_time = (
            [model_figures.over_time(title, rows), *model_figures.close_up(title, target)] if content.ordered else []
        )
        influences = []
        if not target.no_skill and (ranked := model_figures.strongest(effects, place)):
            influences.append(model_figures.importance(ranked, place, title))
            influences += model_figures.effect_curves(ranked, place, title)
        fits.append(
            _Fit(captions.label(target.name), figures, over_time, len(rows) < len(target.predictions), influences)
        )
    return fits
