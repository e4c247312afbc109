"""The report: one HTML file that needs no network."""

from dataclasses import dataclass

import plotly.graph_objects as go

from setpoint.common.arrays import evenly
from setpoint.common.wording import assignments
from setpoint.decision.explanation.recommendation import EXTRAPOLATION, Recommendation
from setpoint.report import briefing, front_figures, model_figures, overview, tables
from setpoint.report.content import Content, FrontView
from setpoint.report.templates import template

# These keep the file small and the browser quick, however large the study.
MOST_SCENARIOS_DRAWN = 12
MOST_FRONT_POINTS = 500
MOST_POINTS_IN_A_PART = 1500
MOST_POINTS_OF_ALL_TARGETS = 15_000
RUNNERS_UP = 5
MOST_WARNINGS, LONGEST_REFUSAL = 3, 600  # on the first screen


@dataclass(frozen=True)
class _Scenario:
    title: str
    champion: Recommendation
    size: int
    projections: list[go.Figure]
    decision_space: list[go.Figure]
    best: tables.TableView


@dataclass(frozen=True)
class _Fit:
    name: str
    figures: list[go.Figure]
    over_time: list[go.Figure]
    thinned: bool
    influences: list[go.Figure]


def render(content: Content) -> str:
    front = content.front
    return template("page.html").render(
        content=content,
        front=front,
        scenarios=_scenarios(front) if front else [],
        extrapolation=front and any(champion.status == EXTRAPOLATION for champion in front.champions),
        curves=front_figures.scenario_curves(content.setpoints),
        fits=_fits(content),
        losses=model_figures.losses(content.curves),
        bands=front_figures.BANDS,
        overview=overview,
        briefing=briefing,
        certain=briefing.least_certain(content.targets),
        warnings=[finding.message for finding in content.warnings],
        remedies=briefing.remedies(content),
        most_warnings=MOST_WARNINGS,
        longest_refusal=LONGEST_REFUSAL,
    )


def _scenarios(front: FrontView) -> list[_Scenario]:
    scenarios = []
    for index in evenly(len(front.points), MOST_SCENARIOS_DRAWN):
        champion, ranked = front.champions[index], front.points[index]
        drawn = ranked.iloc[evenly(len(ranked), MOST_FRONT_POINTS)]
        scenarios.append(
            _Scenario(
                title=assignments(champion.scenario.items()),
                champion=champion,
                size=len(ranked),
                projections=front_figures.projections(drawn, front.objectives),
                decision_space=front_figures.decision_space(drawn, front.decisions, front.objectives[0]),
                best=tables.from_frame(ranked.head(RUNNERS_UP)[["rank", *front.decisions, *tables.outcomes(front)]]),
            )
        )
    return scenarios


def _fits(content: Content) -> list[_Fit]:
    fits = []
    for place, target in enumerate(content.targets):
        most = min(MOST_POINTS_IN_A_PART, MOST_POINTS_OF_ALL_TARGETS // len(content.targets))
        rows = model_figures.rows_to_draw(target.predictions, most)
        figures = [
            model_figures.parity(target.name, rows),
            model_figures.residuals(target.name, rows),
            model_figures.beside_baselines(target),
        ]
        over_time = (
            [model_figures.over_time(target.name, rows), *model_figures.close_up(target)] if content.ordered else []
        )
        influences = []
        if not target.no_skill and (ranked := model_figures.strongest(content.local_effects, place)):
            influences.append(model_figures.importance(ranked, place, target.name))
            influences += model_figures.effect_curves(ranked, place, target.name)
        fits.append(_Fit(target.name, figures, over_time, len(rows) < len(target.predictions), influences))
    return fits
