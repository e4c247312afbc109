from mlflow.utils.validation import _validate_metric_name

from setpoint.tracking.keys import MetricKeys, shortened


def test_each_scenario_gets_a_key_of_its_own_that_mlflow_takes():
    key = MetricKeys()
    scenarios = ["", "load = 12.5, T (°C) = -3", "base = A+", "base = A*", "path = ../x", "a" * 300, "a" * 300 + "b"]
    keys = [shortened(f"champion.{key('y' * 140)}{key.at(each)}") for each in scenarios]
    assert [each.rpartition("y")[2] for each in keys[:2]] == ["", ".load 12.5 T C -3"]
    assert len(set(keys)) == len(scenarios)
    for each in keys:
        _validate_metric_name(each)
        assert len(each) <= 250
