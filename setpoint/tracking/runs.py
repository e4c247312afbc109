"""One parent run with a child for each model that was tried."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from setpoint import __version__
from setpoint.common.arrays import evenly
from setpoint.common.ownership import Owner, home_of_runs
from setpoint.results.summary import Summary
from setpoint.study.schema import Study
from setpoint.tracking.display import VIEW, RunText, outcome_tags, view_of_runs
from setpoint.tracking.faults import explained
from setpoint.tracking.keys import MetricKeys, shortened
from setpoint.tracking.store import Store

CURVE_POINTS = 60
LONGEST_PARAM = 6000


class Tracker:
    def __init__(self, store: Store, name: str, command: str, owner: Owner) -> None:
        self.store, self.client, self.name, self.command = store, store.client, name, command
        self.owner = owner
        self.experiment_id = store.experiment(name)
        tags = {"setpoint.command": command, "setpoint.version": __version__} | self.owner.tags
        self.run = self.client.create_run(self.experiment_id, tags=tags, run_name=time.strftime(f"{command} %F %T"))
        self.run_id: str = self.run.info.run_id
        self.key = MetricKeys()
        self.outcome: dict[str, str] = {}

    def log(self, metrics: Mapping[str, Any] | None = None, params: Mapping[str, Any] | None = None) -> None:
        """A metric is a number, or a series of them."""
        self.client.log_batch(self.run_id, _metrics(metrics or {}), _params(params or {}))

    def log_child(self, name: str, role: str, metrics: Mapping[str, Any], params: Mapping[str, Any], ok: bool) -> None:
        tags = {"mlflow.parentRunId": self.run_id, "setpoint.role": role} | self.owner.tags
        child = self.client.create_run(self.experiment_id, tags=tags, run_name=name[:250]).info.run_id
        self.client.log_batch(child, _metrics(metrics), _params(params))
        self.client.set_terminated(child, "FINISHED" if ok else "FAILED")

    def log_study(self, study: Study) -> None:
        """Each setting as a parameter, so that Compare shows which of them differ."""
        params: dict[str, object] = {}
        for name, section in study.model_dump(mode="json", exclude_none=True).items():
            params |= (
                {f"{name}.{key}": section[key] for key in section} if isinstance(section, dict) else {name: section}
            )
        self.log(params={key: value for key, value in params.items() if value not in ([], {}, [{}])})

    def log_table_source(self, label: str, digest: str) -> None:
        dataset = Dataset(label[:200], digest, "local", json.dumps({"uri": label}))
        self.client.log_inputs(self.run_id, [DatasetInput(dataset)])
        self.log(params={"data_hash": digest})

    def log_results(self, folder: Path) -> None:
        self.client.log_artifacts(self.run_id, str(folder))

    def describe(self, summary: Summary, text: RunText | None = None) -> None:
        """The tags are set by `finish`, so that no run's name claims a promotion that then failed."""
        self.outcome = outcome_tags(summary, self.command, self.run_id, text)

    def finish(self) -> None:
        self.client.log_batch(self.run_id, tags=[RunTag(*tag) for tag in self.outcome.items()])
        earlier = self.client.get_experiment(self.experiment_id).tags.get(VIEW)
        with suppress(
            MlflowException, ValueError
        ):  # a view is no reason to fail a run, as when another run sets it first
            view = view_of_runs(earlier, self.client.get_run(self.run_id).data.metrics)
            self.client.set_experiment_tag(self.experiment_id, VIEW, view)
        self.client.set_terminated(self.run_id)

    def first_value(self, key: str, value: Any) -> Any:
        """What the experiment's first run gave for this key, so that all of its runs go by the same."""
        tags = self.client.get_experiment(self.experiment_id).tags
        if key not in tags:
            with suppress(MlflowException):  # a concurrent run set it first; any other fault shows in the next call
                self.client.set_experiment_tag(self.experiment_id, key, json.dumps(value))
        return json.loads(tags[key]) if key in tags else value


@contextmanager
def tracked(name: str, command: str) -> Iterator[Tracker]:
    store = Store.open()
    with explained(), Owner.alive(home_of_runs(store.root)) as owner:
        tracker = Tracker(store, name, command, owner)
        try:
            yield tracker
            tracker.finish()
        except BaseException as error:
            with suppress(Exception):  # if the store is the fault, the next start closes the run
                tracker.client.set_terminated(tracker.run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        finally:
            store.release()
    owner.remove()  # after a failure the owner's folder stays, so that the next start can close any run left open


def _metrics(values: Mapping[str, Any]) -> list[Metric]:
    now, metrics = int(time.time() * 1000), []
    for key, value in values.items():
        series = np.atleast_1d(np.asarray(value, dtype=float))
        steps = evenly(len(series), CURVE_POINTS)
        finite = [step for step in steps if np.isfinite(series[step])]
        metrics += [Metric(shortened(key), float(series[step]), now, int(step)) for step in finite]
    return metrics


def _params(values: Mapping[str, Any]) -> list[Param]:
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for key, value in values.items()
    }
    return [Param(key, text[:LONGEST_PARAM]) for key, text in texts.items()]
