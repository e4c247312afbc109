import ast
import subprocess
import sys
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


def importers(module):
    def imports(source):
        for node in ast.walk(ast.parse((ROOT / source).read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module

    return [source for source in SOURCES if any(f"{name}.".startswith(f"{module}.") for name in imports(source))]


@pytest.mark.parametrize(
    ("module", "allowed"),
    [
        ("prefect", ("flows/", "tasks/")),
        ("mlflow", ("setpoint/tracking/",)),
        ("great_expectations", ("expectations/",)),
        ("setpoint.tasks", ("flows/", "tasks/")),
        ("setpoint.flows", ("flows/", "setpoint/api.py", "setpoint/retraining.py", "setpoint/scheduling.py")),
        ("setpoint.models", ("models/", "tasks/", "flows/", "setpoint/report/", "setpoint/planning/")),
    ],
)
def test_imports_point_one_way(module, allowed):
    found = importers(module)
    assert found
    assert [source for source in found if not source.startswith(allowed)] == []


def test_the_command_line_starts_without_any_heavy_library():
    script = "import sys, setpoint.cli; assert not {'numpy', 'pandas', 'pydantic', 'prefect'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
