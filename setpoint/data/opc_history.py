"""A table to train on, from the history that an OPC UA server keeps."""

import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.names import matches
from setpoint.common.wording import quoted
from setpoint.data.opc_ua import TagReading, no_such_node, past_readings, present_readings
from setpoint.data.quality.sensors import impossible
from setpoint.data.resampling import condense, step_ends
from setpoint.study.data import Data, Source
from setpoint.study.section import seconds

_EXPORT = "Or set data.path to an export to train on; `live` will still follow the server."


def history_rows(source: Source, key: str) -> pd.DataFrame:
    """One row for each `resample` step in which the server has stored a reading."""
    assert isinstance(source, Data)
    if not (source.time and source.resample):
        raise InputError(
            f"{key}.url: to train on an OPC UA server's history, set {key}.resample to the step, and {key}.time to a "
            f"name for the stamps. {_EXPORT}"
        )
    if unknown := present_readings(source)[1]:
        raise InputError(no_such_node(source, unknown))
    history = past_readings(source)
    if without := [name for name, readings in history.items() if not any(each.stamp for each in readings)]:
        raise InputError(f"{key}.url: the server gives no history of {quoted(without)}. Have it keep one. {_EXPORT}")
    steps = {name: _by_step(readings, source, name) for name, readings in history.items()}
    ends = pd.concat([each.index.to_series() for each in steps.values()]).drop_duplicates().sort_values()
    columns = {}
    for name, each in steps.items():
        columns[name] = each["mean"].reindex(ends)
        if not matches(name, source.targets):  # a server stores changes, so a value stands until the next
            held = each["last"].reindex(ends, method="ffill")
            columns[name] = columns[name].where(ends.isin(each.index).to_numpy(), held)
    return pd.DataFrame(columns).rename_axis(source.time).reset_index()


def _by_step(readings: list[TagReading], data: Data, name: str) -> pd.DataFrame:
    rows = pd.DataFrame([(each.stamp, each.value) for each in readings if each.stamp], columns=["stamp", "value"])
    rows = rows.sort_values("stamp", kind="stable").drop_duplicates("stamp")  # two pages may share a reading
    for low, high in [data.ranges[own] for own in matches(name, data.ranges) if rows["value"].dtype.kind == "f"]:
        rows["value"] = rows["value"].mask(impossible(rows["value"].to_numpy(), low, high))
    ends = step_ends(rows["stamp"].dt.tz_convert(data.timezone or "UTC"), seconds(data.resample or ""))
    mean = condense(rows["value"], [ends], bool(matches(name, data.targets)))
    return pd.DataFrame({"mean": mean, "last": rows["value"].groupby(ends).last(skipna=False)})
