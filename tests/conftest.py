import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
gc.set_threshold(100_000, 50, 100)  # as the command does: the frameworks' long-lived objects are slow to scan


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """As in a flow. On a busy machine, BLAS threads that wait for each other make a test six times as slow."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """One real server for all flows in the suite, those of subprocesses included."""
    from setpoint.flows.embedded import TemporaryServer

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.delenv("PREFECT_API_URL", raising=False)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.setenv("PREFECT_API_URL", TemporaryServer().url)
        yield


@pytest.fixture(scope="session")
def project_folder(prefect_server, tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture
def project(project_folder, monkeypatch):
    """A working folder for whole runs. Tests share it, because a new MLflow store takes seconds to make."""
    monkeypatch.chdir(project_folder)
    return project_folder


@pytest.fixture
def postgres():
    """A PostgreSQL that has not been started."""
    from servers import postgresql

    with postgresql() as server:
        yield server


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SETPOINT_DATA"):
        pytest.skip("SETPOINT_DATA does not name the folder of public data sets")
    return Path(os.environ["SETPOINT_DATA"]).resolve()


@pytest.fixture(scope="module")
def browser():
    """By module: Playwright keeps an event loop running in this thread, which Prefect and asyncua would meet."""
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("There is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
