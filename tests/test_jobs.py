"""Jobs give the same results wherever they run, and finished ones are not run again."""

import os
import sqlite3
import threading
import time
from contextlib import closing

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from prefect import flow
from servers import prefect_client, recorded
from support import QUICK, command, in_turn, prepare, reactor, write_study

import setpoint
from setpoint.tasks.jobs import MOST_TASK_RUNS, LocalTasks, group_jobs
from setpoint.training.search.resuming import resuming
from setpoint.training.search.selection import select

SEARCH = {"space": {"hidden": [[4], [8], [12], [16]]}, "folds": 4}


def test_a_search_that_was_cut_off_runs_only_the_folds_that_are_left(tmp_path, monkeypatch):
    monkeypatch.setattr("setpoint.training.search.resuming.WORTH_KEEPING", 0)
    done, ran = prepare(reactor(), {"targets": ["yield"]}, model=QUICK | {"epochs": 30}, search=SEARCH), []

    def search(limit, digest="table"):
        def counting(function, shared, jobs, label, done):
            ran.append(len(in_turn(function, shared, jobs[:limit], label, done)))
            if len(jobs) > limit:
                raise KeyboardInterrupt

        with resuming(counting, tmp_path, done.study, digest) as run:
            return select(done.training_data, done.study, done.plan.tests[0].seen, 4, run)

    with pytest.raises(KeyboardInterrupt):
        search(10)
    next(tmp_path.glob("*/*/arrays.npz")).write_bytes(b"torn")
    search(99, "another table")
    resumed = search(99)
    assert not list(tmp_path.iterdir())
    assert [trial.error for trial in resumed.trials] == [trial.error for trial in search(99).trials]
    assert ran == [10, 16, 7, 16]


def test_a_large_search_shares_task_runs_and_keeps_each_trials_folds_together():
    assert group_jobs(["a", "a", "b", "a"]) == [("a", [0, 1]), ("b", [2]), ("a", [3])]
    groups = group_jobs([f"trial {trial}" for trial in range(2 * MOST_TASK_RUNS + 2) for _fold in range(2)])
    assert len(groups) <= MOST_TASK_RUNS
    assert groups[0] == ("trial 0, and 2 more", list(range(6)))
    assert [place for _, places in groups for place in places] == list(range(4 * MOST_TASK_RUNS + 4))


def test_the_jobs_of_one_task_run_use_all_threads_and_their_fate_is_recorded(prefect_server):
    together, release = threading.Barrier(3, timeout=60), threading.Event()

    def interrupt(place, result):
        raise KeyboardInterrupt

    @flow(flow_run_name="fates", persist_result=False)
    def run_jobs():
        assert LocalTasks(3)(lambda _, job: (together.wait(), job)[1], None, "abc", "side by side") == list("abc")
        with pytest.raises(ZeroDivisionError):
            LocalTasks(1)(lambda _, job: 1 / job, None, [1, 0], "faulty")
        with pytest.raises(KeyboardInterrupt):
            LocalTasks(1)(lambda _, job: release.wait(job), None, [0, 60, 60], "stopped", interrupt)
        release.set()

    with prefect_client():
        run_jobs()
    states = {task.name: task.state.name for task in recorded("fates", last_task="stopped")[0]}
    assert states == {"side by side": "Completed", "faulty": "Failed", "stopped": "Cancelled"}


@pytest.mark.slow
def test_a_temporary_server_stores_the_last_task_runs_before_it_ends(tmp_path):
    study = write_study(tmp_path, reactor(100), {"targets": ["yield"]}, model={"kind": "linear"})
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    assert command("run", study, cwd=tmp_path, env=environment | {"PREFECT_HOME": str(tmp_path)}).returncode == 0
    with closing(sqlite3.connect(next(tmp_path.glob("setpoint-server/*/prefect.db")))) as database:
        states = dict(database.execute("SELECT name, state_name FROM task_run"))
    assert "register" in states
    assert set(states.values()) == {"Completed"}


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_though_it_loses_a_worker(project, tmp_path):
    optimize = {"decisions": {"T": "auto"}, "objectives": {"yield": "max", "waste": "min"}, "generations": 10}
    optimize["scenarios"] = {"feed": [12, 18]}
    model = QUICK | {"epochs": 6000, "early_stopping": False}
    study = write_study(
        tmp_path, reactor(), {"targets": ["yield", "waste"]}, "far", model=model, search=SEARCH, optimize=optimize
    )
    here, lost = setpoint.run(study), []
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        worker = psutil.Process(next(iter(client.run(os.getpid).values())))

        def lose_a_worker():
            for _ in range(6000):
                if sum(task.state == "memory" for task in list(cluster.scheduler.tasks.values())) > 3:
                    return lost.append(worker.kill())
                time.sleep(0.02)

        threading.Thread(target=lose_a_worker, daemon=True).start()
        there = setpoint.run(study, cluster=cluster.scheduler_address)
    assert lost
    assert there.metrics == here.metrics
    pd.testing.assert_frame_equal(there.pareto, here.pareto, check_exact=True)
    names = [task.name for task in recorded("far", last_task="register")[0]]
    assert sum(name.startswith("Searching: mlp hidden=4 ") for name in names) >= SEARCH["folds"]
    assert "Optimising: feed = 12" in names
