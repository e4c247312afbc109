"""Advice for now, followed at every row on the simulated scrubber: `advice_now.py [SEEDS]`.

The default model is trained on 3,000 hours. The advice is the cheapest setting of three reagents that keeps the limit.
"""

import sys
import time
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import setpoint
from setpoint.examples.fgd import simulator

TRAINED, POLLS, LIMIT = 3000, 300, 200
INLET_NOISE = 25
STUDY = setpoint.Study(
    name="scrubber",
    data={"targets": ["so2_out"], "time": "time", "ranges": {"so2_in": [0, 5000], "lime": [0, 10]}},
    compare=[],
    optimize={
        "decisions": dict(simulator.SETTINGS),
        "objectives": {"cost": {"formula": "95 * lime + 600 * additive + 2.5 * water", "goal": "min"}},
        "constraints": [f"so2_out <= {LIMIT}"],
    },
)


def follow(result: setpoint.Result, last: pd.Series, inlet: np.ndarray, drift: np.ndarray, seed: int) -> str:
    """Each row is run at the settings that were advised after the one before."""
    stream, rng, polls = result.model.stream(), np.random.default_rng(seed), []
    settings = last[list(simulator.SETTINGS)].to_dict()
    for hour, (so2_in, offset) in enumerate(zip(inlet, drift, strict=True), 1):
        true = simulator.truth(pd.DataFrame([settings | {"so2_in": so2_in}]))["so2_out"][0] + offset
        read = {"so2_in": rng.normal(so2_in, INLET_NOISE), "so2_out": rng.normal(true, simulator.NOISE["so2_out"])}
        stream.step({"time": last["time"] + pd.Timedelta(hours=hour)} | settings | read)
        start = time.process_time()
        advice = stream.advise(STUDY)
        advised = {name: advice[name] for name in settings} if advice["status"] == "advised" else settings
        polls.append(
            (advised != settings, read["so2_out"] <= LIMIT, true, advice["status"], time.process_time() - start)
        )
        settings = advised
    table = pd.DataFrame(polls, columns=["changed", "kept", "true", "status", "seconds"])
    first, table = table["seconds"][0], table[1:]
    return (
        f"{table['changed'].sum()} changes, {table['kept'].mean():.1%} of readings within the limit, "
        f"mean {table['true'].mean():.0f}, {(table['status'] != 'advised').sum()} polls without advice; "
        f"{first:.1f} s at first, then {table['seconds'].median():.2f} s (at most {table['seconds'].max():.2f} s)"
    )


def main(seeds: int) -> None:
    log = simulator.sample().astype({"time": "datetime64[s]"})
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder), threadpool_limits(1):
        result, last = setpoint.run(STUDY, data=log[:TRAINED], out="results"), log.iloc[TRAINED - 1]
        for seed in range(seeds):
            inlet = simulator.sample(seed + 1)["so2_in"][:POLLS].clip(upper=2200).interpolate().to_numpy()
            print("steady  ", follow(result, last, np.full(POLLS, 1700.0), np.zeros(POLLS), seed), flush=True)
            print("changing", follow(result, last, inlet, np.linspace(0, 30, POLLS), seed), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
