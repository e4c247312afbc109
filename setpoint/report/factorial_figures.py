"""What a factorial search found: which settings matter, alone and together."""

from itertools import combinations

import numpy as np
import plotly.graph_objects as go

from setpoint.common.wording import count, number
from setpoint.report import style
from setpoint.report.content import ReportSection
from setpoint.training.search.anova import SIGNIFICANCE, Analysis
from setpoint.training.search.factorial import Design, Factor

RESPONSE = "Mean validation R²"
MOST_INTERACTIONS, MOST_BARS = 6, 15


def sections(design: Design, analysis: Analysis, response: np.ndarray, confirmed: float) -> list[ReportSection]:
    """`response` is as measured, with NaN for a run that diverged; `confirmed` is the R² of `analysis.best`."""
    summary = f"{_runs(design, response)} {_confirmation(design, analysis, confirmed)}"
    mains = [_main_effect(design, analysis.response, place) for place in range(len(design.factors))]
    found = [ReportSection("Factorial search: main effects", summary, figures=_on_one_scale(mains))]
    if pairs := _strongest_pairs(design, analysis):
        text = "Where the lines are not parallel, the effect of one setting depends on the other. Strongest first."
        figures = [_interaction(design, analysis.response, *pair) for pair in pairs]
        found.append(ReportSection("Factorial search: interactions", text, figures=_on_one_scale(figures)))
    pareto = [_pareto(analysis)] if analysis.effects["t"].notna().any() else []
    return [
        *found,
        ReportSection("Factorial search: effects", _about_effects(analysis), analysis.effects, pareto),
        ReportSection("Factorial search: analysis of variance", _about_curvature(analysis), analysis.anova),
    ]


def _runs(design: Design, response: np.ndarray) -> str:
    text = f"The design has {count(len(response), 'run')}, {design.is_centre.sum()} of them at the centre."
    if diverged := np.count_nonzero(~np.isfinite(response)):
        text += f" {diverged} diverged. Each counts as the worst run that did not, so the p-values are only a guide."
    return text


def _confirmation(design: Design, analysis: Analysis, confirmed: float) -> str:
    best = ", ".join(f"{factor.name} = {_level(getattr(analysis.best, factor.name))}" for factor in design.factors)
    text = f"The effects favour {best}, and predict a validation R² of {number(analysis.predicted)} there"
    if analysis.predicted > 1:
        text += " (more than is possible: the effects do not simply add up)"
    if not np.isfinite(confirmed):
        return f"{text}; the confirmation run diverged."
    gap = confirmed - analysis.predicted
    return f"{text}; the confirmation run gave {number(confirmed)}, {abs(gap):.2g} {'less' if gap < 0 else 'more'}."


def _about_effects(analysis: Analysis) -> str:
    text = "An effect is the change in validation R² from a term's low level to its high one."
    if analysis.effects["aliases"].any():
        text += " This fraction cannot tell a term from its aliases."
    if analysis.effects["t"].isna().all():
        return f"{text} The runs show no noise to test the effects against."
    if analysis.saturated:
        text += " No run is left to measure the noise, so it is estimated from the smaller effects (Lenth's method)."
    return f"{text} Bars that pass the dashed line are significant at {SIGNIFICANCE:.0%}."


def _about_curvature(analysis: Analysis) -> str:
    p = analysis.anova.set_index("source")["p"].get("Curvature", np.nan)
    if np.isnan(p):
        return "Curvature cannot be tested: that takes repeated centre runs that differ."
    if p < SIGNIFICANCE:
        return f"The response is curved (p = {p:.2g}): the best settings may lie between the levels."
    return f"The centre runs show no significant curvature (p = {p:.2g})."


def _main_effect(design: Design, response: np.ndarray, place: int) -> go.Figure:
    factor = design.factors[place]
    traces = [_low_to_high(design, response, place, ~design.is_centre, "Corners", style.BLUE)]
    if factor.centre is not None and design.is_centre.any():
        traces.append(style.points([0], [response[design.is_centre].mean()], "Centre", style.ORANGE, size=8))
    return _by_level(traces, factor)


def _interaction(design: Design, response: np.ndarray, across: int, between: int) -> go.Figure:
    other = design.factors[between]
    traces = []
    for code, colour in ((-1, style.BLUE), (1, style.ORANGE)):
        runs = ~design.is_centre & (design.coded[:, between] == code)
        name = f"{other.name} = {_level(other.level(code))}"
        traces.append(_low_to_high(design, response, across, runs, name, colour))
    return _by_level(traces, design.factors[across])


def _strongest_pairs(design: Design, analysis: Analysis) -> list[tuple[int, int]]:
    strength = analysis.effects.set_index("term")["effect"].abs()
    names = [factor.name for factor in design.factors]
    pairs = {f"{names[a]} × {names[b]}": (a, b) for a, b in combinations(range(len(names)), 2)}
    return [pairs[term] for term in strength[strength.index.isin(pairs)].nlargest(MOST_INTERACTIONS).index]


def _pareto(analysis: Analysis) -> go.Figure:
    sizes = analysis.effects.set_index("term")["t"].abs().nlargest(MOST_BARS)[::-1]
    bars = {
        "type": "bar",
        "orientation": "h",
        "name": "|t|",
        "x": sizes.to_numpy(),
        "y": [style.label(term) for term in sizes.index],
        "marker": {"color": [style.BLUE if size > analysis.critical_t else style.GREY for size in sizes]},
    }
    limit = {"type": "line", "x0": analysis.critical_t, "x1": analysis.critical_t, "yref": "paper", "y0": 0, "y1": 1}
    shapes = [limit | {"line": {"color": style.VERMILION, "dash": "dash", "width": 1.5}}]
    return style.figure([bars], "Standardised effect, |t|", "", shapes=shapes, showlegend=False, yaxis={"dtick": 1})


def _low_to_high(design: Design, response: np.ndarray, place: int, runs: np.ndarray, name: str, colour: str) -> dict:
    means = [response[runs & (design.coded[:, place] == code)].mean() for code in (-1, 1)]
    return style.line([-1, 1], means, name, colour) | {"mode": "lines+markers"}


def _by_level(traces: list[dict], factor: Factor) -> go.Figure:
    codes = [-1, 1] if factor.centre is None else [-1, 0, 1]
    ticks = {"tickvals": codes, "ticktext": [style.label(_level(factor.level(code))) for code in codes]}
    return style.figure(traces, factor.name, RESPONSE, xaxis=ticks)


def _on_one_scale(figures: list[go.Figure]) -> list[go.Figure]:
    """Slopes are compared across the figures, so a slight one must not be stretched to fill its own."""
    values = np.concatenate([trace.y for figure in figures for trace in figure.data])
    margin = 0.08 * np.ptp(values) or 0.01
    return [figure.update_layout(yaxis={"range": [values.min() - margin, values.max() + margin]}) for figure in figures]


def _level(value: object) -> str:
    if isinstance(value, tuple):
        return "-".join(map(str, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else number(value)
