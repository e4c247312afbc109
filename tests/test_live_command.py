"""`setpoint live` itself, on a real store."""

import re
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from live_support import RIDGE, append, lines_of, wait_for
from servers import free_port
from support import command, tank, write_study

import setpoint
from setpoint.results.tables import read_result_table


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"every": "often"}, "--every: 'often' is not a duration"), ({"port": 8050}, "no page"), ({}, "has no champion")],
)
def test_what_is_refused_leaves_nothing(tmp_path, monkeypatch, options, complaint):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(setpoint.InputError, match=complaint):
        setpoint.live(write_study(tmp_path, tank(20), {"targets": ["level"]}), once=True, **options)
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_it_logs_advises_serves_and_follows_the_champion(project):
    rows, port, stop = tank(1000), free_port(), threading.Event()
    rows["level"] = 2 * rows["valve"] + rows["feed"] ** 0.5 + np.random.default_rng(0).normal(0, 0.05, 1000)
    optimize = {"decisions": {"valve": [1.2, 2.8]}, "objectives": {"level": "max"}, "population": 20, "generations": 10}
    data, settings = {"targets": ["level"], "time": "stamp"}, {"search": {"folds": 2}, "optimize": optimize}
    study = write_study(project / "live", rows[:900], data, "live-tank", model=RIDGE, compare=[], **settings)
    table, folder = study.with_name("table.csv"), project / "results/live-tank/live"
    setpoint.run(study)
    with pytest.raises(setpoint.InputError, match=r"no file 'typo\.csv'"):
        setpoint.live(study, overrides=["data.path=typo.csv"])
    first = command("live", study, "--once")
    assert first.returncode == 0 and "900 new rows" in first.stdout, first.stderr
    assert read_result_table(folder / "advice.csv")["status"].tolist() == ["advised"]

    def log():
        return read_result_table(folder / "log.csv")

    def arrive(start, end):
        append(table, lines_of(rows[start:end])[1:])
        wait_for(lambda: running.done() or (folder / "log.csv").read_bytes().count(b"\n") == end + 1)

    def page():
        return httpx.get(f"http://127.0.0.1:{port}/now").text

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(setpoint.live, study, every=0.2, port=port, stop=stop)
        try:
            arrive(900, 910)
            wait_for(lambda: "version 1" in page())
            second = command("live", study, "--once")
            assert second.returncode == 2 and "Another `setpoint live`" in second.stderr
            retrained = setpoint.retrain(study, overrides=["model.kind=polynomial"])
            assert retrained.summary["decision"] == "promoted"
            wait_for(lambda: "version 2" in page())
            arrive(910, 950)
        finally:
            stop.set()
        assert running.result().new_rows == 50
    setpoint.rollback(study)
    append(table, lines_of(rows[950:])[1:])
    assert setpoint.live(study, once=True).model == "version 1"
    one, two = (setpoint.load(f"models:/live-tank/{version}").predict(pd.read_csv(table)) for version in (1, 2))
    assert log()["level"].tolist() == pytest.approx([*one["level"][:910], *two["level"][910:950], *one["level"][950:]])
    assert re.findall(r"version \d, from row \d+", (folder / "events.csv").read_text()) == [
        "version 2, from row 911",
        "version 1, from row 951",
    ]


@pytest.mark.slow
def test_twenty_kills_lose_and_double_no_row(tmp_path, prefect_server):
    benchmark = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "live.py"))
    benchmark["train"](tmp_path)
    log, predicted = benchmark["kills"](tmp_path, 20)
    pd.testing.assert_frame_equal(log, predicted, check_dtype=False, rtol=1e-7)
