"""Run every benchmark in turn, or those that are named."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve()
NEED_PUBLIC_DATA = {"accuracy", "replay"}
TOO_LONG = {"grid"}  # hours in full, so it runs only if it is named

if __name__ == "__main__":
    programs = [path for path in sorted(HERE.parent.glob("*.py")) if path != HERE]
    names = [path.stem for path in programs if "__main__" in path.read_text(encoding="utf-8")]
    failed = []
    for name in sys.argv[1:] or [name for name in names if name not in TOO_LONG]:
        print(f"\n== {name}", flush=True)
        if name in NEED_PUBLIC_DATA and not os.environ.get("SETPOINT_DATA"):
            print("Skipped: SETPOINT_DATA is not set.")
        elif name == "tennessee" and not find_spec("tep_studio"):
            print("Skipped: tep-studio is not installed.")
        elif subprocess.run([sys.executable, HERE.with_name(f"{name}.py")]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
