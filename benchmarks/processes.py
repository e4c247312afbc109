"""Timing a command in a new process, for the benchmarks that count start-up and servers."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import yaml


@dataclass(frozen=True)
class Timed:
    wall: float
    processor: float  # with that of every process that it started and waited for, except on Windows
    output: str


def timed(folder: Path, *arguments: str | Path, python: str = sys.executable, cap: float | None = None) -> Timed:
    """Python with these arguments. Status 3, a refusal to advise, counts as an answer."""
    before, start = os.times(), perf_counter()
    done = subprocess.run([python, "-P", *arguments], cwd=folder, capture_output=True, text=True, timeout=cap)
    wall, after = perf_counter() - start, os.times()
    if done.returncode not in (0, 3):
        raise RuntimeError(f"Status {done.returncode}: {done.stderr.strip()[-1000:]}")
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return Timed(wall, used, done.stdout)


def command(folder: Path, line: str, python: str = sys.executable, cap: float | None = None) -> Timed:
    """`setpoint` with the words of this line."""
    return timed(folder, "-m", "setpoint", *line.split(), python=python, cap=cap)


def write_study(folder: Path, name: str = "study", **sections: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.yaml").write_text(yaml.safe_dump({"name": name} | sections), encoding="utf-8")
