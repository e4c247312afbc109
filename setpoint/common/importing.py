"""Sparing the command line the parts of the frameworks' imports that it has no use for.

This changes how the whole process imports, so the Python functions, which run in the user's process, do without it.
"""

import importlib.metadata
import sys
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# MLflow's tools for language models, and the charts of Great Expectations' own pages: 0.4 s in all.
_SELDOM_USED = ("mlflow.genai", "altair")


def speed_up_imports() -> None:
    sys.meta_path.insert(0, DeferringFinder(_SELDOM_USED))
    everything = cache(importlib.metadata.entry_points)  # MLflow reads every package's list anew for each of its groups
    importlib.metadata.entry_points = lambda **selection: (  # type: ignore[assignment]
        everything().select(**selection) if selection else everything()
    )


class DeferringFinder:
    """The named modules are imported as usual, but their code runs only when one of their names is first used."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.names else None
        if not (spec and isinstance(spec.loader, SourceFileLoader)):
            return None
        spec.loader = _DeferringLoader(name, spec.loader.path)
        return spec


class _DeferringLoader(SourceFileLoader):
    """Unlike with `importlib.util.LazyLoader`, a second import or a look at `__file__` does not count as a use."""

    def exec_module(self, module: ModuleType) -> None:
        module.__class__ = _Deferred
        vars(module).pop("__path__", None)  # the import of a part asks for it, which runs the package first


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        self.__class__ = ModuleType  # type: ignore[assignment]
        if self.__spec__ and (path := self.__spec__.submodule_search_locations):
            self.__path__ = path
        SourceFileLoader(self.__name__, str(self.__file__)).exec_module(self)
        return getattr(self, name)
