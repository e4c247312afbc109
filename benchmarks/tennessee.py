"""Whether advice comes true on the Tennessee Eastman plant: `tennessee.py [FOLDER [SEED...]]`.

The plant (Downs and Vogel, 1993) runs for 40 days under Ricker's (1996) decentralised controllers, at a constant
production rate, while operators step six set points at random. `setpoint init` reads the log with all its tags,
`setpoint run` answers the question that `init` wrote, and the first recommendation is applied to the plant.
Seed 2 has an upset that is not logged. Logs are kept in FOLDER and used again. `--best` repeats the search for `BEST`.
The simulator needs a C compiler, and is no dependency of the project: use `uv run --with tep-studio`.
"""

import argparse
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tep_studio import TEP_SCHEMA, RickerMultiLoopController, TennesseeEastmanProcess

import setpoint

Point = dict[str, float]

RANGES = {
    "reactor_pressure_sp": (2650.0, 2800.0),
    "reactor_level_sp": (65.0, 80.0),
    "reactor_temperature_sp": (119.0, 124.0),
    "ya_sp": (52.0, 62.0),  # % of A in the A and C of the reactor's feed
    "yac_sp": (53.0, 60.0),  # % of A and C in the reactor's feed
    "separator_level_sp": (40.0, 60.0),
}
MIDDLE = {tag: (low + high) / 2 for tag, (low, high) in RANGES.items()}
# From `search_best`: 119 an hour. The separator's level has no effect, and the temperature little above 122.5.
BEST = dict(zip(RANGES, (2800.0, 65.0, 124.0, 62.0, 53.0, 50.0), strict=True))
COST = "operating_cost"  # $/h

DAYS = 40
HOLDS = (12, 48)  # hours
ROWS_AN_HOUR = 10
SCANS_A_ROW = 20  # of the controllers: one in 18 s
RAMP = 2  # hours that a controller takes to move its working set point over the whole range; a step can trip the plant
SETTLING = 60  # hours
TRIAL = 240  # hours; an upset swings the cost by more than can be saved, so a point is judged over ten days
UPSET_SEED = 2
UPSET = "idv_13"  # a slow drift in the reaction kinetics


class Plant:
    def __init__(self, seed: int, upset: bool) -> None:
        self.process = TennesseeEastmanProcess(solver_method="Euler")
        self.disturbances = np.array([upset and name == UPSET for name in TEP_SCHEMA.names("disturbances")], float)
        self.readings, _ = self.process.reset(seed=1000 + seed)
        self.controller = RickerMultiLoopController()
        self.controller.reset(self.readings)

    def row(self, point: Point) -> dict[str, float]:
        """Run to the next row of the log: a snapshot of every tag, and the cost since the row before."""
        costs = []
        for _ in range(SCANS_A_ROW):
            self._ramp_to(point)
            valves, _ = self.controller.compute_action(self.readings, time=self.process.time)
            scan = self.process.advance(
                valves, control_interval=1 / ROWS_AN_HOUR / SCANS_A_ROW, disturbances=self.disturbances
            )
            if scan.shutdown_status["terminated"]:
                raise RuntimeError(f"The plant tripped at {point}: {scan.shutdown_status['message']}")
            self.readings = scan.measurements
            costs.append(scan.objective_terms["operating_cost_measured_per_hour"])
        tags = [*TEP_SCHEMA.names("measurements"), *TEP_SCHEMA.names("manipulated_variables")]
        return dict(zip(tags, [*self.readings, *valves], strict=True)) | point | {COST: float(np.mean(costs))}

    def hold(self, point: Point, hours: int) -> float:
        """The mean cost."""
        return float(np.mean([self.row(point)[COST] for _ in range(hours * ROWS_AN_HOUR)]))

    def _ramp_to(self, point: Point) -> None:
        working = {}
        for tag, (low, high) in RANGES.items():
            loop, most = tag.removesuffix("_sp"), (high - low) / (RAMP * ROWS_AN_HOUR * SCANS_A_ROW)
            now = getattr(self.controller.setpoints, loop)
            working[loop] = min(max(point[tag], now - most), now + most)
        self.controller.setpoints = replace(self.controller.setpoints, **working)


def simulate(seed: int, upset: bool) -> pd.DataFrame:
    rng, plant = np.random.default_rng(seed), Plant(seed, upset)
    plant.hold(MIDDLE, SETTLING)
    point, next_move, rows = dict(MIDDLE), dict.fromkeys(RANGES, 0.0), []
    for row in range(DAYS * 24 * ROWS_AN_HOUR):
        for tag, bounds in RANGES.items():
            if row >= next_move[tag]:
                point[tag], next_move[tag] = round(rng.uniform(*bounds), 1), row + rng.uniform(*HOLDS) * ROWS_AN_HOUR
        rows.append(plant.row(point))
    stamps = pd.date_range("2025-01-01", periods=len(rows), freq=pd.Timedelta(hours=1) / ROWS_AN_HOUR, name="time")
    return pd.DataFrame(rows, stamps)


def settled_cost(point: Point, seed: int = 0, upset: bool = False, hours: int = 48) -> float:
    """The mean cost once the plant has settled. With one seed, all points meet the same disturbances."""
    plant = Plant(seed, upset)
    plant.hold(point, SETTLING)
    return plant.hold(point, hours)


def search_best() -> Point:
    """Coordinate descent over five values of each set point, from `BEST`."""
    best, lowest, improved = BEST, settled_cost(BEST), True
    while improved:
        improved = False
        for tag, (low, high) in RANGES.items():
            for value in np.linspace(low, high, 5).tolist():
                if value != best[tag] and (cost := settled_cost(best | {tag: value})) < lowest - 0.01:
                    best, lowest, improved = best | {tag: value}, cost, True
    return best


def advise(log: Path) -> pd.Series:
    """The first row of setpoints.csv, for the question that `init` writes."""
    study, results = log.with_suffix(".yaml"), log.with_suffix("")
    setpoint.init(log, COST, output=study, force=True)
    data, start, question = study.read_text(encoding="utf-8").partition("# optimize:")
    study.write_text(data + re.sub(r"(?m)^# ", "", start + question), encoding="utf-8")
    setpoint.run(study, out=results)
    return pd.read_csv(results / "setpoints.csv").iloc[0]


def measure(folder: Path, seed: int) -> str:
    upset, file = seed == UPSET_SEED, folder / f"seed{seed}.csv"
    if not file.exists():
        simulate(seed, upset).to_csv(file, float_format="%.6g")
    log, advice = pd.read_csv(file), advise(file)
    if pd.isna(advice.get(COST)):
        return f"refused: {advice['note']}"
    moved = [tag for tag in log if tag != COST and pd.notna(advice.get(tag))]
    # Only set points can be applied. Those that the advice leaves alone stay where the log ends.
    point = {tag: float(advice[tag] if tag in moved else log[tag].iloc[-1]) for tag in RANGES}
    usual, promise = log[COST].mean(), advice[COST]
    truth, best = (settled_cost(each, seed, upset, TRIAL) for each in (point, BEST))
    return "\n  ".join(
        [
            f"moved: {', '.join(f'{tag} {advice[tag]:.4g}' for tag in moved)}",
            f"of these no set points: {', '.join(tag for tag in moved if tag not in RANGES) or 'none'}",
            f"usual {usual:.1f}, best {best:.1f}, promised {promise:.1f}, true {truth:.1f}",
            f"saved {(usual - truth) / (usual - best):.0%} of what is possible; "
            f"the promise is off by {abs(promise - truth) / (usual - best):.0%} of it",
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(tempfile.gettempdir()) / "setpoint-tennessee")
    parser.add_argument("seeds", type=int, nargs="*", default=[0, 1, UPSET_SEED])
    parser.add_argument("--best", action="store_true")
    arguments = parser.parse_args()
    if arguments.best:
        print(search_best())
    else:
        arguments.folder.mkdir(parents=True, exist_ok=True)
        for number in arguments.seeds:
            print(f"seed {number}\n  {measure(arguments.folder, number)}", flush=True)
