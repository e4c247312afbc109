"""Numba's `njit`, with a disk cache that is never stale and never required.

Numba's own renews a kernel only when the kernel's file changes, and raises an error if it has nowhere to write.
"""

import ast
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numba.core import caching
from numba.extending import overload, register_jitable

from setpoint.common.environment import scratch_folder


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that takes `njit`'s options. The kernel releases the interpreter lock."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = njit(**{"nogil": True} | options)(function)
        with suppress(RuntimeError, OSError):  # with no folder to write to, each process compiles it anew
            kernel._cache = _Cache(function)
        return kernel

    return decorate


shared = register_jitable(error_model="numpy")
"""Marks a rule that kernels call on numbers, and that runs as it is on arrays, traced ones too."""


def pick(condition: Any, this: Any, other: Any) -> Any:
    """`np.where`, for a `shared` rule."""
    return np.where(condition, this, other)


@overload(pick)
def _pick_a_number(condition: Any, this: Any, other: Any) -> Any:
    def chosen(condition: Any, this: Any, other: Any) -> Any:
        return this if condition else other

    return chosen


class _ScratchLocator(caching.InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return str(scratch_folder() / "numba" / self.get_suitable_cache_subpath(self._py_file))


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = [*caching.CacheImpl._locator_classes, _ScratchLocator]


class _Cache(caching.FunctionCache):
    """Numba has no public way to do this, so tests/test_compiling.py holds it to its purpose."""

    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # In the files' names, because Numba unpickles an old index before it sees that the index is old.
        digest = _source_digest(function.__module__)
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, f"{self._impl.filename_base}-{digest}", digest)

    def _guard_against_spurious_io_errors(self) -> suppress:
        return suppress(OSError)  # a full disk, or another user's file


@cache
def _source_digest(module: str) -> str:
    """Of the module and all that it imports from its own package, at any depth: functions and constants alike."""
    modules = [module]
    for each in modules:
        modules += [name for name in _imports(each) if name not in modules]
    return hashlib.sha256(b"".join(map(_source, modules))).hexdigest()[:12]


@cache
def _imports(module: str) -> list[str]:
    names = []
    for statement in ast.parse(_source(module)).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            names += [str(statement.module), *(f"{statement.module}.{alias.name}" for alias in statement.names)]
    package = module.partition(".")[0]
    return [name for name in dict.fromkeys(names) if name.startswith(f"{package}.") and name in sys.modules]


@cache
def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()
