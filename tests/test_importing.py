import sys
from importlib import import_module

import pytest

from setpoint.common.importing import DeferringFinder


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow" / "__init__.py").write_text("from slow.part import answer\n")
    (tmp_path / "slow" / "part.py").write_text("answer = 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [DeferringFinder(("slow",)), *sys.meta_path])
    yield import_module("slow")
    for name in ("slow", "slow.part"):
        sys.modules.pop(name, None)


def test_a_deferred_package_runs_when_a_name_is_used(package):
    assert import_module("slow").__file__ and "slow.part" not in sys.modules
    assert package.answer == 42 and not hasattr(package, "question")


def test_a_deferred_package_runs_before_its_part(package):
    assert import_module("slow.part").answer == vars(package)["answer"]
