"""The files that a command will read and write, known before it starts, so that a clash is refused at once."""

import re
from glob import glob
from pathlib import Path

from setpoint.results.manifest import MLFLOW_FILES, MODEL_FILES, SUMMARY
from setpoint.study.schema import Study

_OF_EVERY_RUN = (SUMMARY, "report.html", "study-as-run.yaml", "metric_names.json")
_OF_ADVICE = ("gains.csv", "setpoints.csv", "pareto.csv", "nearest.csv", "alternatives.csv")


def inputs_of(study: Study) -> list[Path]:
    """The study file, its tables and its expectations."""
    names = [study.data.expectations] if study.data and study.data.expectations else []
    for source in filter(None, [study.data, study.data and study.data.join]):
        names += [*source.path, *re.findall(r"^sqlite[\w+]*:///([^?]+)", source.url or "")]
    return [*filter(None, [study.file]), *files_named(names, study.folder)]


def files_named(patterns: list[str], folder: Path) -> list[Path]:
    """Each pattern counts both as a name and as a glob."""
    written = [str(Path(each).expanduser()) if each.startswith(("~/", "~\\")) else each for each in patterns]
    return [folder / name for each in written for name in [each, *glob(each, root_dir=folder, recursive=True)]]  # noqa: PTH207


def written_by_check(study: Study) -> list[str]:
    return [SUMMARY, "table.csv", *_of_validation(study)]


def written_by_optimize(study: Study) -> list[str]:
    return [*_OF_EVERY_RUN, *(_OF_ADVICE if study.optimize else ())]


def written_by_run(study: Study) -> list[str]:
    names = [*written_by_optimize(study), *_of_validation(study), *MODEL_FILES, *MLFLOW_FILES, "leaderboard.csv"]
    names += ["outliers.csv"] if study.model.outliers else []
    names += ["effects.csv", "anova.csv"] if study.search.method == "factorial" else []
    return names + [f"sweep-{number}.csv" for number in range(1, len(study.sweeps) + 1)]


def written_by_retrain(study: Study) -> list[str]:
    return [*written_by_run(study), "drift.csv"]


def _of_validation(study: Study) -> list[str]:
    suites = ["", "own-"] if study.data and study.data.expectations else [""]
    return ["rejected.csv", *(f"{suite}{name}.json" for suite in suites for name in ("expectations", "validation"))]
