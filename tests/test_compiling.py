"""The cache of compiled kernels, across upgrades and without a folder to write to."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from setpoint.common.environment import scratch_folder

PACKAGE = {
    "__init__": "",
    "constants": "FACTOR = 2",
    "inner": "from numba import njit\nfrom plant.constants import FACTOR\n@njit\ndef scale(x): return FACTOR * x",
    "outer": "from plant import inner\nfrom setpoint.common.compiling import compiled\n"
    "@compiled()\ndef kernel(x): return inner.scale(x)",
}


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "plant").mkdir()
    for name, text in PACKAGE.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def result_and_hits(package, **variables):
    script = "from plant.outer import kernel; print(kernel(1), len(kernel.stats.cache_hits))"
    environment = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""} | variables
    done = subprocess.run([sys.executable, "-B", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stderr == ""
    return tuple(map(int, done.stdout.split()))


@pytest.mark.slow
def test_a_kernel_is_renewed_when_a_file_that_it_reaches_changes(package):
    assert [result_and_hits(package), result_and_hits(package)] == [(2, 0), (2, 1)]
    (package / "constants.py").write_text("FACTOR = 3")
    assert result_and_hits(package) == (3, 0)


@pytest.mark.skipif(os.name == "nt", reason="Windows finds the user's cache folder without any variable")
@pytest.mark.slow
def test_with_no_writable_install_or_home_it_is_cached_among_temporary_files(package, tmp_path):
    (file := package / "__pycache__").touch()  # not even root can make a folder there
    variables = {"HOME": str(file), "XDG_CACHE_HOME": str(file), "TMPDIR": str(tmp_path)}
    assert [result_and_hits(package, **variables) for _ in range(2)] == [(2, 0), (2, 1)]
    assert list(tmp_path.glob("setpoint-*/numba/*/*.nbc"))


@pytest.mark.skipif(os.name == "nt", reason="each user has temporary files of their own")
def test_a_scratch_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    usual = scratch_folder.__wrapped__()
    assert scratch_folder.__wrapped__() == usual
    usual.chmod(0o777)
    assert scratch_folder.__wrapped__() != usual


def test_no_kernel_uses_numbas_own_cache():
    folders = (Path(__file__).parents[1] / name for name in ("setpoint", "models"))
    sources = (path for folder in folders for path in folder.rglob("*.py"))
    assert [path.name for path in sources if "cache=True" in path.read_text(encoding="utf-8")] == []
