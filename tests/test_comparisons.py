import pytest
from support import QUICK, reactor

import setpoint
from setpoint.tracking.store import Store


@pytest.fixture
def result(project):
    study = setpoint.Study(
        name="comparisons",
        data={"targets": ["yield"], "ignore": ["waste"]},
        model=QUICK | {"scale": "min-max", "outliers": 3},
        search={"method": "factorial", "space": {"hidden": [1, 9], "epochs": [10, 300]}, "folds": 2},
        compare=[
            {"kind": "forest", "trees": 10, "label": "trees"},
            {"trainer": "genetic", "refine": False, "epochs": 5},
        ],
        sweeps=[
            {"over": {"hidden": [1, 8], "activation": ["tanh", "relu"]}},
            {"over": {"training_share": [0.05, 0.75]}},
        ],
    )
    return setpoint.run(study, data=reactor())


@pytest.mark.slow
def test_rivals_sweeps_and_a_factorial_search_reach_the_results_and_mlflow(result):
    board = result.leaderboard
    assert board["role"].value_counts().to_dict() == {"trial": 7, "baseline": 4, "comparison": 2, "confirmation": 1}
    assert board.query("role == 'comparison'")["form"].fillna("").tolist() == ["", "as published"]
    assert "scale=min-max" in board.set_index("model")["settings"]["trees"]
    assert "hidden=9 trainer=adam epochs=300" in board.query("status == 'chosen'")["model"].item()
    grid, shares = result.table("sweep-1"), result.table("sweep-2")
    assert grid.groupby("hidden")["validation_error"].max().is_monotonic_decreasing
    assert shares["validation_error"].is_monotonic_decreasing
    assert len(result.table("anova")) > 4
    client = Store.open().client
    experiment = client.get_experiment_by_name("comparisons").experiment_id
    assert len(client.search_runs([experiment], "tags.`setpoint.role` = 'sweep'")) == 6
    page = (result.folder / "report.html").read_text(encoding="utf-8")
    assert all(title in page for title in ("The models compared", "Sweep of hidden, activation", "Sweep of training"))
