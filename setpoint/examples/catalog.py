"""The bundled examples, and how one becomes ordinary files that a user can edit."""

from importlib import import_module, resources
from pathlib import Path
from types import ModuleType

from setpoint.common.errors import InputError, suggestion
from setpoint.results.replacing import Output

# An example's name, and the package that holds its simulator and its study files.
_PACKAGES = {
    "catalyst": "setpoint.examples.catalyst",
    "fgd": "setpoint.examples.fgd",
    "boiler": "setpoint.examples.boiler",
    "solvent-tower": "setpoint.examples.solvent_tower",
    "biofilter": "setpoint.examples.biofilter",
}
NAMES = tuple(_PACKAGES)


def simulator(name: str) -> ModuleType:
    """The module with the example's `truth(frame)`, `sample(seed)` and `NOISE`."""
    return import_module(f"{_package(name)}.simulator")


def write(name: str, folder: str | Path) -> list[Path]:
    """Put the example's files in `folder`, and return them: `study.yaml`, any other studies, then the table.

    A file that is already there is kept, since the user may have edited it.
    """
    studies = [file for file in resources.files(_package(name)).iterdir() if file.name.endswith(".yaml")]
    studies.sort(key=lambda file: (file.name != "study.yaml", file.name))
    contents = {file.name: file.read_bytes() for file in studies}
    contents[f"{name}.csv"] = simulator(name).sample().to_csv(index=False, lineterminator="\n").encode()

    paths = [Path(folder) / file_name for file_name in contents]
    for path in paths:
        if not path.exists():
            with Output(path).writing() as file:
                file.write_bytes(contents[path.name])
    return paths


def _package(name: str) -> str:
    if name not in _PACKAGES:
        raise InputError(f"There is no example called '{name}'. {suggestion(name, NAMES)}")
    return _PACKAGES[name]
