"""Environment variables that the frameworks read. They are set before any import, and subprocesses inherit them."""

import os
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
