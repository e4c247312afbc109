"""`live` on small models, without a store."""

import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from support import model, reactor, tank

from setpoint.commands.predict import predict_file
from setpoint.data.assembly import reading_options
from setpoint.following.champion import ServingModel
from setpoint.following.follower import Follower
from setpoint.results.tables import read_result_table, write_table
from setpoint.study.loading import load_study

TANK = {"targets": ["level"], "time": "stamp", "target_delay": 3}
NARX = {"kind": "narx", "trainer": "adam", "hidden": [3], "epochs": 20, "members": 1}
RIDGE = {"kind": "ridge", "members": 1}


def trained(frame, data, kind):
    done = model(frame, data, model=kind, search={"folds": 2})
    return replace(done.predictor, reading=reading_options(done.study.data))


@cache
def dynamic():
    return trained(tank(500), TANK, NARX)


@cache
def corrected():
    """Static, with a bias update."""
    return trained(tank(500), TANK, RIDGE)


@cache
def unstamped():
    return trained(reactor(150), {"targets": ["yield"], "ignore": ["waste"]}, RIDGE)


def rounded(frame):
    return frame.round(dict.fromkeys(frame.select_dtypes(float), 4))


def lines_of(frame, **options):
    return rounded(frame).to_csv(index=False, lineterminator="\n", **options).splitlines(keepends=True)


def append(path, text, encoding="utf-8"):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else "".join(text).encode(encoding))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return found


class Site:
    """A study, its champion and its live folder. `reading` is what the champion was trained to make of a table."""

    def __init__(self, folder, predictor, reading=None, **data):
        self.folder, self.live, self.said = Path(folder), Path(folder, "live"), []
        self.file, self.versions = self.folder / "rows.csv", 0
        self.promote(replace(predictor, reading=predictor.reading | (reading or {})))
        self.point_at(**data)

    def promote(self, predictor):
        self.versions += 1
        self.champion = ServingModel(f"run {self.versions}", f"version {self.versions}", predictor)

    def point_at(self, **data):
        source = {} if "url" in data else {"path": "rows.csv"}
        document = {"name": "site", "data": self.champion.predictor.reading | source | data}
        document["data"].pop("habits", None)
        (self.folder / "study.yaml").write_text(yaml.safe_dump(document), encoding="utf-8")
        self.study = load_study(self.folder / "study.yaml")

    def follower(self, every=60):
        self.live.mkdir(exist_ok=True)
        return Follower(self.study, lambda _: self.champion, self.live, every, self.said.append)

    def catch_up(self, follower=None):
        """By default as a new start, so that all that is remembered goes through the state file."""
        follower = follower or self.follower()
        while not (error := follower.poll()) and follower.is_behind:
            pass
        if error:
            raise error
        return follower

    def table(self, name="log"):
        path = self.live / f"{name}.csv"
        return read_result_table(path) if path.exists() else pd.DataFrame({"event": []})

    def events(self):
        return self.table("events")["event"].tolist()

    def predicted(self, rows=None, join=None):
        """What `predict` writes for these lines, or this file."""
        if isinstance(rows, list):
            (self.folder / "whole.txt").write_text("".join(rows), encoding="utf-8")
        file = self.folder / "whole.txt" if isinstance(rows, list) else rows or self.file
        write_table(predict_file(self.champion.predictor, file, join)[0], self.folder / "predicted.txt")
        return read_result_table(self.folder / "predicted.txt")


def assert_same(log, predicted):
    assert len(log)
    pd.testing.assert_frame_equal(log.reset_index(drop=True), predicted.reset_index(drop=True), rtol=1e-7)


def in_pieces(data, pieces, seed=0):
    cuts = np.sort(np.random.default_rng(seed).integers(1, len(data), pieces - 1))
    return [bytes(part) for part in np.split(np.frombuffer(data, np.uint8), cuts)]
