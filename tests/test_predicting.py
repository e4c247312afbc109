"""The quick ways through `predict` give the numbers of the plain ones."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import model, reactor, tank

from setpoint.commands.predict import predict_file
from setpoint.common.errors import InputError
from setpoint.common.timeline import Timeline
from setpoint.data.assembly import reading_options
from setpoint.predictor.blend import Blend
from setpoint.predictor.cores.trees import Trees
from setpoint.predictor.stream import Stream

TANK = {"targets": ["level"], "time": "stamp"}


def trained(frame, data, **settings):
    done = model(frame, data, model={"members": 2} | settings, search={"folds": 2})
    return replace(done.predictor, reading=reading_options(done.study.data))


@pytest.fixture(scope="module")
def static():
    data = {"targets": ["yield", "waste"], "missing": [-999, "7777", "Bad"]}
    return trained(reactor(200), data, kind="mlp", trainer="adam", hidden=[5], epochs=20, unskew="all")


def by_command(predictor, rows, folder):
    rows.to_csv(folder / "rows.csv", index=False)
    return predict_file(predictor, folder / "rows.csv")[0]


def test_a_row_alone_or_as_a_mapping_gets_what_it_gets_among_many(static):
    rows = reactor(600, 1).astype({"P": "Float64"})
    rows.loc[0, "P"], rows.loc[1, "catalyst"], rows.loc[2, "catalyst"], rows.loc[3, "T"] = pd.NA, None, " b", np.inf
    given, together = rows.copy(), static.predict(rows)
    for row in range(5):
        pd.testing.assert_frame_equal(static.predict(rows[row : row + 1]), together[row : row + 1], rtol=1e-10)
        named = static.predict(rows.iloc[row].to_dict())
        pd.testing.assert_frame_equal(named.set_axis([row]), together[row : row + 1], rtol=1e-10)
    pd.testing.assert_frame_equal(rows, given)
    assert static.predict(rows[:0]).shape == (0, 10)


def test_stacked_networks_keep_their_places(static):
    first, second = static.blend.members[:2]
    members = (first, replace(first, seen=np.array([[0.0, 0], [1, 1]])), replace(first, core=second.core))
    x = static.sample.raw[:7]
    each = Blend(members, np.full((3, 2), 1 / 3)).each(x)
    np.testing.assert_allclose(each, [member.predict(x) for member in members])


@pytest.mark.parametrize("count", [1, 40])
def test_bad_columns_are_named(static, count):
    rows = reactor(count)
    with pytest.raises(InputError, match="'P' must hold numbers"):
        static.predict(rows.assign(P="high"))
    with pytest.raises(InputError, match="more than one column 'P'"):
        static.predict(pd.concat([rows, rows["P"]], axis=1))
    with pytest.raises(InputError, match="'T' must be one value"):
        static.predict(rows.to_dict("list"))


def test_declared_codes_are_missing_as_in_the_command(static, tmp_path):
    rows = reactor(30, 1)
    rows.loc[0, "T"], rows.loc[1, "feed"] = -999, 7777
    pd.testing.assert_frame_equal(static.predict(rows), by_command(static, rows, tmp_path))
    pd.testing.assert_frame_equal(static.predict(rows[:2]), static.predict(rows[:2].replace([-999, 7777], np.nan)))


@pytest.mark.parametrize("start", ["2024-03-30 23:00", "2024-10-26 23:00"])
def test_stamps_without_a_zone_are_in_the_studys(start, tmp_path):
    predictor = trained(tank(400), TANK | {"timezone": "Europe/Berlin"}, kind="ridge", lags=3, season="100min")
    rows = tank(200, 1).assign(
        stamp=pd.date_range(start, periods=200, freq="min", tz="UTC").tz_convert("Europe/Berlin")
    )
    naive = rows.assign(stamp=rows["stamp"].dt.tz_localize(None))
    for zoned in (predictor.predict(rows), by_command(predictor, naive, tmp_path)):
        pd.testing.assert_frame_equal(predictor.predict(naive).drop(columns="stamp"), zoned.drop(columns="stamp"))
    pd.testing.assert_frame_equal(Stream(predictor).run(naive), predictor.predict(naive))
    with pytest.raises(InputError, match="never came in Europe/Berlin"):
        predictor.predict(rows[:1].assign(stamp="2024-03-31 02:30"))


@pytest.mark.parametrize(
    "settings", [{"kind": "narx", "hidden": [3], "epochs": 8, "lags": 6}, {"kind": "ridge", "memory": 20}]
)
def test_a_run_does_not_depend_on_where_it_is_cut_into_blocks(settings, monkeypatch):
    predictor = trained(tank(400), TANK, **settings)
    x, timeline = predictor.columns.raw(tank(90, 1)), Timeline(np.isin(np.arange(90), [0, 20, 29, 41]))
    whole = [member.predict(x, timeline) for member in predictor.blend.members]
    monkeypatch.setattr("setpoint.common.arrays._SLICE_ROWS", 10)
    np.testing.assert_allclose(predictor.blend.each(x, timeline), whole, rtol=1e-10)


@pytest.mark.parametrize("count", [0, 1, 45])
def test_trees_part_rows_exactly_at_their_thresholds(count):
    def stump(feature, threshold):
        return np.array([feature, -1, -1]), np.array([threshold, 0, 0]), np.array([1, 0, 0]), np.array([0, 1, 10])

    trees = Trees.of([[stump(0, 0.1), stump(1, 0.5)], [stump(1, 0.1)]])
    x = np.random.default_rng(0).choice([0.0, 0.1, 0.5, 0.7], (count, 2))
    first, second = x.astype(np.float32).astype(float).T
    wanted = np.column_stack([2 + 9 * (first > 0.1) + 9 * (second > 0.5), 1 + 9 * (second > 0.1)])
    size = len(pickle.dumps(trees))
    np.testing.assert_array_equal(trees.predict(x), wanted)
    assert len(pickle.dumps(trees)) == size


def test_a_model_without_trees_or_dynamics_needs_no_numba(static, tmp_path):
    static.save(tmp_path)
    program = (
        "import sys, setpoint; setpoint.load(sys.argv[1]).predict(dict(T=350, P=5, feed=15, catalyst='A'));"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
