"""Environment variables that the frameworks read, and a cache folder for a user without a writable home."""

import atexit
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, getproxies_environment, proxy_bypass

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
LOOPBACK = ("127.0.0.1", "localhost", "::1")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_writable(folder: Path) -> bool:
    """Makes the folder, if it can."""
    probe = folder / f".probe-{os.urandom(8).hex()}"  # on Windows, `tempfile` would try other names without end
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return True


@cache
def scratch_folder() -> Path:
    """Among the temporary files, and this user's alone: a cached kernel is code. It lasts from run to run."""
    user = os.getuid() if hasattr(os, "getuid") else None  # on Windows, each user has temporary files of their own
    folder = Path(tempfile.gettempdir(), "setpoint" if user is None else f"setpoint-{user}")
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if user is None or (found.st_uid == user and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077):
            return folder
    folder = Path(tempfile.mkdtemp(prefix="setpoint-"))  # someone else has that name
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def bypass_proxy_for_loopback() -> None:
    """Calls to other machines still go through the proxy."""
    proxies = getproxies()
    exempt = proxies.pop("no", "")
    if not proxies or exempt.strip() == "*":
        return
    if not getproxies_environment():  # they are the settings of Windows or macOS, which any proxy variable hides
        exempt = ",".join(filter(proxy_bypass, _named_servers()))
        os.environ.update({f"{scheme}_proxy": address for scheme, address in proxies.items()})
    for scheme, address in proxies.items():
        if address.startswith("socks://"):  # as GNOME writes it; httpx would then make no call at all
            os.environ[f"{scheme}_proxy"] = address.replace("socks", "socks5", 1)
    hosts = [*exempt.replace(",", " ").split(), *LOOPBACK]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(dict.fromkeys(hosts))


def _named_servers() -> list[str]:
    addresses = (os.environ.get(name, "") for name in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL"))
    return [host for address in addresses if address.startswith("http") and (host := urlsplit(address).hostname)]
