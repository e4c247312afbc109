from itertools import combinations

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from setpoint.common.errors import InputError
from setpoint.report.factorial_figures import sections
from setpoint.study.model import Model
from setpoint.study.search import Search
from setpoint.training.search import factorial
from setpoint.training.search.anova import analyse

SPACE = {"hidden": [2, 8], "epochs": [1000, 16000], "learning_rate": [0.1, 0.9], "momentum": [0.1, 0.9]}
WORDS = {"activation": ["tanh", "relu"], "early_stopping": [False, True]}


def plan(space=SPACE, **settings):
    return factorial.design(Model(trainer="momentum"), Search(method="factorial", space=space, **settings))


def measure(design):
    a, b = design.coded.T[:2]
    noise = np.random.default_rng(0).normal(0, 0.01, len(a))
    return 0.7 + 0.1 * a - 0.05 * b + 0.02 * a * b + 0.04 * design.is_centre + noise


@pytest.mark.parametrize(
    ("name", "levels", "centre"),
    [
        ("hidden", [2, 8], (5,)),
        ("hidden", [[4, 4], [12, 4]], (8, 4)),
        ("hidden", [[4], [8, 8]], None),
        ("epochs", [10, 21], 16),
        ("epochs", [1, 2], None),
        ("learning_rate", [1, 2], 1.5),
        ("learning_rate", {"low": 0.001, "high": 0.1, "log": True}, 0.01),
        ("early_stopping", [False, True], None),
    ],
)
def test_centres(name, levels, centre):
    design = plan({name: levels})
    assert design.factors[0].centre == centre
    assert [getattr(model, name) for model in design.models[2:]] == ([] if centre is None else [centre] * 3)


def test_a_word_has_centre_runs_at_each_level():
    design = plan({"hidden": [2, 8], "activation": ["tanh", "relu"]}, centre_points=2)
    assert [(m.hidden, m.activation) for m in design.models[4:]] == [((5,), "tanh")] * 2 + [((5,), "relu")] * 2


# Montgomery's table of selected fractions: factors, fraction, resolution, and how many words are that short.
@pytest.mark.parametrize(
    ("factors", "fraction", "resolution", "words"),
    [
        (3, 2, 3, 1),
        (5, 2, 5, 1),
        (5, 4, 3, 2),
        (7, 4, 4, 1),
        (7, 8, 4, 7),
        (7, 16, 3, 7),
        (8, 16, 4, 14),
        (9, 16, 4, 6),
    ],
)
def test_fractions_have_minimum_aberration(factors, fraction, resolution, words):
    runs = factorial.corners(factors, fraction)
    constant = [
        sum(np.ptp(runs[:, term].prod(axis=1)) == 0 for term in combinations(range(factors), length))
        for length in range(1, resolution + 1)
    ]
    assert len(runs) == 2**factors // fraction
    assert constant == [0] * (resolution - 1) + [words]


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (Model(), ["hidden", "epochs"]),
        (Model(trainer="adam", epochs=50), ["hidden", "learning_rate", "momentum"]),
        (Model(kind="narx", trainer="firefly"), ["hidden", "epochs"]),
        (Model(kind="rbf", trainer="ols"), ["nodes"]),
    ],
)
def test_the_default_space_leaves_alone_what_the_user_set(model, names):
    assert [factor.name for factor in factorial.design(model, Search(method="factorial")).factors] == names


@pytest.mark.parametrize(
    ("model", "search", "message"),
    [
        (Model(kind="linear"), {}, "no setting"),
        (Model(), {"fraction": 2}, "too few runs"),
        (Model(), {"space": {"hidden": [4, [4]]}}, "two different levels"),
        (Model(), {"space": {"trainer": ["lm", "adam"], "momentum": [0.1, 0.9]}}, "'lm' has no setting 'momentum'"),
    ],
)
def test_impossible_designs_are_refused(model, search, message):
    with pytest.raises(InputError, match=message):
        factorial.design(model, Search(method="factorial", **search))


@pytest.mark.parametrize(("space", "fraction"), [(SPACE, 1), (SPACE, 2), (SPACE | WORDS, 4), (SPACE | WORDS, 8)])
def test_every_number_matches_statsmodels(space, fraction):
    design = plan(space, fraction=fraction)
    analysis = analyse(design, measure(design))
    runs = pd.DataFrame(design.coded, columns=list(space))
    runs = runs.assign(y=measure(design), Curvature=design.is_centre * 1.0, point=list(map(str, design.coded)))
    terms = [term.replace(" × ", ":") for term in analysis.effects["term"]]
    mains, pairs = terms[: len(space)], terms[len(space) :]

    def fit(*terms):
        return ols("y ~ " + " + ".join(terms), runs).fit()

    full = fit(*terms, "Curvature")
    effects = np.column_stack([2 * full.params[terms], 2 * full.bse[terms], full.tvalues[terms], full.pvalues[terms]])
    np.testing.assert_allclose(analysis.effects[["effect", "standard error", "t", "p"]], effects)

    def beyond(smaller, larger):
        row = anova_lm(smaller, larger).iloc[1]
        return [row["df_diff"], row["ss_diff"], row["ss_diff"] / row["df_diff"], row["F"], row["Pr(>F)"]]

    means = fit("C(point)")
    expected = {name.replace(":", " × "): list(row) for name, row in anova_lm(full).iterrows()} | {
        "Main effects": beyond(fit(*pairs, "Curvature"), full),
        "Two-factor interactions": beyond(fit(*mains, "Curvature"), full),
        "Pure error": list(anova_lm(means).loc["Residual"]),
        "Total": [len(runs) - 1, full.centered_tss, np.nan, np.nan, np.nan],
    }
    if full.df_resid > means.df_resid:
        expected["Lack of fit"] = beyond(full, means)
    table = analysis.anova.set_index("source")
    assert set(table.index) == set(expected)
    np.testing.assert_allclose(table, [expected[source] for source in table.index], rtol=1e-6)

    points = np.vstack([factorial.corners(len(space)), design.coded])
    predictions = full.predict(pd.DataFrame(points, columns=list(space)).assign(Curvature=1.0 * (points == 0).any(1)))
    assert analysis.predicted == pytest.approx(predictions.max())
    assert analysis.best == design.model_at(points[predictions.argmax()])


def test_a_fraction_names_its_aliases_and_may_choose_a_corner_that_was_not_run():
    design = plan(fraction=2)
    analysis = analyse(design, design.coded @ [0.1, 0.1, 0.1, -0.1])
    assert analysis.effects.set_index("term")["aliases"]["hidden × epochs"] == "learning_rate × momentum"
    assert analysis.best == design.model_at([1, 1, 1, -1])
    assert analysis.best not in design.models


def test_a_saturated_design_uses_lenths_method():
    design = plan(fraction=2, centre_points=0)
    a, b, c, d = design.coded.T
    # Montgomery's example 8.1, with its largest effect raised until Lenth's method sets it aside.
    analysis = analyse(design, np.array([200, 1.5, 14, 16.5, -1, -18.5, 19]) @ [a, b, c, d, a * b, a * c, a * d] / 2)
    assert analysis.saturated
    np.testing.assert_allclose(analysis.effects["standard error"], 1.5 * (14 + 16.5) / 2)
    assert analysis.anova["F"].isna().all()


def test_a_run_that_diverged_counts_as_the_worst_and_is_never_chosen():
    design = plan()
    response = design.coded.sum(axis=1) / 10
    response[15] = np.nan
    analysis = analyse(design, response)
    assert analysis.response[15] == -0.4
    assert analysis.best != design.models[15]
    assert "1 diverged" in sections(design, analysis, response, np.nan)[0].text
    with pytest.raises(InputError, match="No run"):
        analyse(design, response * np.nan)


@pytest.mark.filterwarnings("error")
def test_a_flat_response_tests_nothing():
    design, response = plan(), np.full(19, 0.9)
    analysis = analyse(design, response)
    assert analysis.effects["p"].isna().all()
    assert "no noise" in sections(design, analysis, response, 0.9)[2].text


def test_the_report_plots_the_effects_that_it_tabulates():
    design = plan(SPACE | WORDS, fraction=2)
    analysis = analyse(design, measure(design))
    mains, interactions, effects, anova = sections(design, analysis, measure(design), 0.8125)
    for figure in [*mains.figures, *interactions.figures, *effects.figures]:
        go.Figure(figure.to_dict())  # plotly's validation
    np.testing.assert_allclose(np.diff(mains.figures[0].data[0].y), analysis.effects["effect"][0])
    assert interactions.figures[0].data[0].name == "epochs = 1000"
    assert effects.figures[0].data[0].y[-1] == "hidden"
    assert effects.figures[0].layout.shapes[0].x0 == analysis.critical_t
    assert "gave 0.8125" in mains.text
    assert "is curved" in anova.text
