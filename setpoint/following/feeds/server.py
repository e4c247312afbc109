"""An OPC UA server, sampled: each poll that finds a newer reading gives one row."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.wording import quoted
from setpoint.data.opc_ua import no_such_node, present_readings
from setpoint.following.feeds.batch import Position, SourceBatch
from setpoint.following.reader import Reader

_MOST_AHEAD = 600  # seconds. A tag that is stamped further in the future has a wrong clock


@dataclass(frozen=True)
class ServerFeed:
    reader: Reader
    every: float  # seconds between two polls
    step: float  # seconds between two rows, for a model that needs its own step; else 0

    def read(self, position: Position) -> SourceBatch | None:
        data = self.reader.data
        if not data.join and (missing := [name for name in data.inputs if not matches(name, data.tags)]):
            raise InputError(f"data.tags: give the node of {quoted(missing)}, which the model needs.")
        readings, unknown = present_readings(data)
        if unknown and (len(unknown) == len(readings) or "stamp" not in position):  # later, it is a missing value
            raise InputError(no_such_node(data, unknown))
        now = time.time()
        stamps = {name: each.stamp.timestamp() if each.stamp else now for name, each in readings.items()}
        inputs = [name for name in readings if not matches(name, data.targets)]
        if all(pd.isna(readings[name].value) for name in inputs):
            return None
        # The server's own stamps date the row. If they stand still, so does the log, and the data go stale.
        credible = [stamps[name] for name in inputs if stamps[name] < now + _MOST_AHEAD]
        stamp, last = max(credible or [stamps[name] for name in inputs]), position.get("stamp", -np.inf)
        if stamp <= last or stamp - last < self.step - min(self.every, self.step) / 2:
            return None
        # An analyser's tag holds its last result, which counts once. It may be stamped with the time of sampling.
        counted = position.get("results", {})
        results = {name: at for name, at in stamps.items() if name not in inputs and pd.notna(readings[name].value)}
        new = [name for name in results if results[name] != counted.get(name)]
        late = [name for name in new if results[name] <= max(last, stamp - max(self.every, self.step))]
        row = {name: each.value if name in {*inputs, *new} - {*late} else np.nan for name, each in readings.items()}
        return SourceBatch(
            self.reader.cells_of(pd.DataFrame([{data.time: _in_utc(stamp)} | row])),
            {"stamp": stamp, "results": counted | results},
            results=pd.DataFrame([{data.time: _in_utc(results[name]), name: readings[name].value} for name in late]),
        )


def _in_utc(seconds: float) -> pd.Timestamp:
    return pd.Timestamp(datetime.fromtimestamp(seconds, UTC))
