"""The report's size at a million rows, and how soon it answers: `report.py [ROWS]`. It needs Chromium on the PATH.

The study has twenty tags, six decisions, three objectives and three scenarios. A time runs from the browser's own stamp
on the event to the first frame after it has been handled.
"""

import shutil
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

import setpoint

STOPWATCH = """window.delays = {mouseup: [], input: []};
for (const kind in delays) addEventListener(kind, event => event.isTrusted && requestAnimationFrame(
    () => setTimeout(() => delays[kind].push(performance.now() - event.timeStamp))), true);"""


def report(rows: int) -> Path:
    rng = np.random.default_rng(0)
    tags = np.repeat(rng.uniform(0, 10, (rows // 50, 20)), 50, axis=0)
    tags[:, 6:] += rng.normal(0, 0.1, (rows, 14))
    table = pd.DataFrame(tags).add_prefix("x").assign(time=pd.date_range("2024", periods=rows, freq="min"))
    for target in "abc":
        table[target] = tags @ rng.normal(size=20) + rng.normal(size=rows)
    optimize = {"decisions": {f"x{n}": "auto" for n in range(6)}, "objectives": dict.fromkeys("abc", "min")}
    study = setpoint.Study(
        data={"targets": list("abc"), "time": "time"},
        model={"kind": "linear"},
        optimize=optimize | {"scenarios": {"x6": [3, 5, 7]}, "population": 500},
    )
    setpoint.run(study, data=table, out="results")
    return Path("results/report.html").resolve()


def delays(page: Page) -> dict[str, list[float]]:
    page.evaluate(STOPWATCH)
    markers = page.locator(".picker .figure").first.locator(".point")
    markers.first.scroll_into_view_if_needed()
    for place in np.linspace(0, markers.count() - 1, 30).astype(int).tolist():
        box = markers.nth(place).bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_timeout(400)  # or plotly takes two for a double click
    for _ in range(30):
        page.get_by_label("weight").first.press("ArrowRight")
        page.wait_for_timeout(200)
    return page.evaluate("delays")


if __name__ == "__main__":
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        file = report(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            start = time.perf_counter()
            page.goto(file.as_uri())
            page.wait_for_selector(".ring")
            points = page.locator(".picker .point").count()
            print(f"{file.stat().st_size / 1e6:.1f} MB, open in {time.perf_counter() - start:.1f} s, {points} markers")
            for kind, times in delays(page).items():
                print(f"{kind}: median {np.median(times):.0f} ms, at most {max(times):.0f} ms")
