"""A command's results folder: choose it, write a draft beside it, and publish the draft when it is complete.

`choose_folder` is given the files that the command will read and write, so that a clash stops it before any training.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from glob import glob
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.common.store_location import default_root
from setpoint.results import drafts
from setpoint.results.manifest import MLFLOW_FILES, MODEL_FILES, MODEL_SUITE, SUMMARY
from setpoint.results.replacing import ClashError, move_to_new_folder, replace_results, require_replaceable
from setpoint.study.schema import Study

_OF_EVERY_RUN = (SUMMARY, "report.html", "study-as-run.yaml", "metric_names.json")
_FRONTS = ("front-1.svg", "front-2.svg", "front-3.svg")
_OF_ADVICE = ("gains.csv", "setpoints.csv", "pareto.csv", "nearest.csv", "alternatives.csv", *_FRONTS)
_OF_A_SUITE = ("expectations.json", "validation.json", "validation.html")
CURRENT = "current"  # the folder that `retrain` keeps up to date


def choose_folder(out: str | Path | None, arriving: Iterable[str] = (), inputs: Collection[Path] = ()) -> Path | None:
    """The folder that was asked for, once it is known that the `arriving` files can go there with nothing lost."""
    drafts.discard_dead(Path("results"))
    if out is None:
        return None
    folder = Path(out).resolve()
    if not next(part for part in (folder, *folder.parents) if part.exists()).is_dir():
        raise InputError(f"--out {out}: a file is in the way; results need a folder.")
    if folder.is_relative_to(default_root() / "artifacts") or _is_current(folder):
        raise InputError(f"--out {out} is where setpoint keeps a champion's files. Choose another folder.")
    with drafts.lock():  # or another command's results may be half way in
        drafts.discard_dead(folder, folder.parent)
        require_replaceable(folder, arriving, inputs)
    return folder


def require_no_model(out: str | Path | None, newcomer: str) -> None:
    """For results that bring no model, and so must not take the place of one."""
    if out is not None and Path(out, "model").exists():
        raise InputError(f"--out {out} holds a trained model, which {newcomer} would replace. Use a subfolder of it.")


def staging(folder: Path | None) -> AbstractContextManager[Path]:
    """An empty folder on the same disk as the results. What is not published is removed."""
    home = Path("results").resolve() if folder is None else folder if folder.is_dir() else folder.parent
    return drafts.drafting(home)


def publish(draft: Path, folder: Path | None, name: str) -> Path:
    """Without a `folder`, into a new one that is called after `name`."""
    if folder is None:
        return move_to_new_folder(draft, draft.parents[1], name)
    try:
        replace_results(draft, folder)
    except ClashError as error:  # it arose while the command ran
        raise ClashError(f"{error} The new results are in {move_to_new_folder(draft, folder, 'results')}.") from None
    return folder


def inputs_of(study: Study) -> list[Path]:
    """The study file, its tables, its expectations, and its candidates and descriptors."""
    names = [study.data.expectations] if study.data and study.data.expectations else []
    names += study.optimize.files if study.optimize else []
    for source in filter(None, [study.data, study.data and study.data.join]):
        names += [*source.path, *re.findall(r"^sqlite[\w+]*:///([^?]+)", source.url or "")]
    return [*filter(None, [study.file]), *files_named(names, study.folder)]


def files_named(patterns: list[str], folder: Path) -> list[Path]:
    """Each pattern counts both as a name and as a glob."""
    written = [str(Path(each).expanduser()) if each.startswith(("~/", "~\\")) else each for each in patterns]
    return [folder / name for each in written for name in [each, *glob(each, root_dir=folder, recursive=True)]]  # noqa: PTH207


def written_by_check(study: Study) -> list[str]:
    return [SUMMARY, "report.html", "table.csv", *_of_validation(study)]


def written_by_optimize(study: Study) -> list[str]:
    return [*_OF_EVERY_RUN, *(_OF_ADVICE if study.optimize else ())]


def written_by_run(study: Study) -> list[str]:
    names = [*written_by_optimize(study), *_of_validation(study), *MODEL_FILES, *MLFLOW_FILES, "leaderboard.csv"]
    names += [MODEL_SUITE]
    names += ["outliers.csv"] if study.model.outliers else []
    names += ["effects.csv", "anova.csv"] if study.search.method == "factorial" else []
    return names + [f"sweep-{number}.csv" for number in range(1, len(study.sweeps) + 1)]


def written_by_retrain(study: Study) -> list[str]:
    return [*written_by_run(study), "drift.csv", *(f"champion-{name}" for name in _OF_A_SUITE)]


def _of_validation(study: Study) -> list[str]:
    suites = ["", "own-"] if study.data and study.data.expectations else [""]
    return ["rejected.csv", "changed.csv", *(suite + name for suite in suites for name in _OF_A_SUITE)]


def _is_current(folder: Path) -> bool:
    return folder.name.casefold() == CURRENT and folder.parent.parent == Path("results").resolve()
