import ast
import subprocess
import sys
from collections import Counter
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LINKED = ("flows", "tasks", "models", "expectations")
SOURCES = [
    path.relative_to(ROOT).as_posix()
    for folder in ("setpoint", *LINKED)
    for path in (ROOT / folder).rglob("*.py")
    if path.relative_to(ROOT / folder).parts[0] not in LINKED  # where a link passes for a folder
]


# Each imports only from those after it.
LAYERS = [
    *("__main__", "cli", "commands", "flows", "tasks", "examples", "expectations", "following", "trials", "retraining"),
    *("experiments", "tracking", "report", "results", "preflight", "decision", "effects", "training", "data"),
    *("study", "models", "predictor", "evolution", "common"),
]


@cache
def tree_of(source):
    return ast.parse((ROOT / source).read_text(encoding="utf-8"))


@cache
def imports(source):
    return list(each_import(source))


def each_import(source):
    """Also those inside functions, and those for type checking."""
    for node in ast.walk(tree_of(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


MODULES = {source.removeprefix("setpoint/").removesuffix(".py").replace("/", "."): source for source in SOURCES}


def own_imports(module):
    for name in imports(MODULES[module]):
        parts = name.split(".")[1:] if name.startswith("setpoint.") else []
        yield from [found for size in range(len(parts), 0, -1) if (found := ".".join(parts[:size])) in MODULES][:1]


def test_imports_point_down_the_layers():
    def layer(module):
        return LAYERS.index(module.partition(".")[0])

    edges = [(module, other) for module in MODULES for other in own_imports(module) if module != "__init__"]
    assert len(edges) > len(MODULES)
    assert [(module, other) for module, other in edges if layer(other) < layer(module)] == []


def test_models_know_nothing_of_studies_or_tables():
    used = {other.partition(".")[0] for name in MODULES if name.startswith("models.") for other in own_imports(name)}
    assert used == {"models", "predictor", "evolution", "common"}


def test_no_two_folders_import_each_other():
    """Neither directly nor through others, at any depth. Nor do two modules of one folder."""
    graph = TopologicalSorter()
    for module in MODULES:
        for other in own_imports(module):
            ours, theirs = module.split("."), other.split(".")
            depth = next(at for at, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]) + 1
            graph.add(".".join(ours[:depth]), ".".join(theirs[:depth]))
    try:
        graph.prepare()
    except CycleError as error:
        pytest.fail(f"a cycle: {' <- '.join(error.args[1])}")


@pytest.mark.parametrize(
    ("package", "allowed"),
    [("prefect", ("flows.", "tasks.")), ("mlflow", ("tracking.",)), ("great_expectations", ("expectations.",))],
)
def test_each_framework_has_its_folder(package, allowed):
    found = [name for name in MODULES if any(each.partition(".")[0] == package for each in imports(MODULES[name]))]
    assert found
    assert [module for module in found if not module.startswith(allowed)] == []


def test_no_class_name_has_two_meanings():
    trees = map(tree_of, SOURCES)
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []


def test_the_command_line_starts_without_any_heavy_library():
    script = "import sys, setpoint.cli; assert not {'numpy', 'pandas', 'pydantic', 'prefect'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_study_is_checked_without_any_library_that_trains():
    script = (
        "import sys, setpoint.study.loading, setpoint.study.unused; from setpoint.models.registry import KINDS;"
        "list(setpoint.study.unused.unused_settings(setpoint.Study(compare=[{'kind': kind} for kind in KINDS])));"
        "assert not {'numba', 'sklearn', 'scipy.linalg', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
