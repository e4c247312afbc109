"""Jobs give the same results wherever they run, and finished ones are not run again."""

import os
import threading
import time

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from prefect import get_client
from prefect.client.schemas.sorting import TaskRunSort
from prefect.settings import PREFECT_API_URL, temporary_settings
from support import QUICK, in_turn, prepare, reactor, write_study

import setpoint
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
    with temporary_settings({PREFECT_API_URL: os.environ["PREFECT_API_URL"]}), get_client(sync_client=True) as prefect:
        assert "Searching" in {run.name for run in prefect.read_task_runs(sort=TaskRunSort.EXPECTED_START_TIME_DESC)}
