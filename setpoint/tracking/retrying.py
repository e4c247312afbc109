"""MLflow requests that are safe to repeat: one whose answer was lost may have been carried out all the same."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

Sender = Callable[[str, Callable[[], Any]], Any]  # is given a request's name and the request, which it may repeat
_REQUEST_TAG = "setpoint.request"
_HTTP_RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"


class RetryingClient:
    """An `MlflowClient` whose requests go through a sender.

    Most are idempotent: MLflow keeps a metric with the same timestamp once, and a tag, an alias or a file is
    overwritten. The two that would create a duplicate first look for what an earlier attempt has left.
    """

    def __init__(self, client: Any, send: Sender) -> None:
        self._client, self._send = client, send

    def __getattr__(self, name: str) -> Any:
        if not callable(method := getattr(self._client, name)):
            return method
        return lambda *args, **kwargs: self._send(name, partial(method, *args, **kwargs))

    def create_run(self, experiment_id: str, tags: dict[str, str], run_name: str) -> Any:
        request = uuid4().hex
        return self._create_once(
            "create_run",
            partial(self._client.create_run, experiment_id, tags=tags | {_REQUEST_TAG: request}, run_name=run_name),
            partial(self._client.search_runs, [experiment_id], f"tags.`{_REQUEST_TAG}` = '{request}'"),
        )

    def create_model_version(self, name: str, source: str, run_id: str, tags: dict[str, str], description: str) -> Any:
        return self._create_once(
            "create_model_version",
            partial(self._client.create_model_version, name, source, run_id, tags, description=description),
            partial(self._client.search_model_versions, f"run_id = '{run_id}'"),
        )

    def _create_once(self, name: str, create: Callable[[], Any], find: Callable[[], list[Any]]) -> Any:
        attempted = False

        def request() -> Any:
            nonlocal attempted
            if attempted and (found := find()):
                return found[0]
            attempted = True
            return _without_http_retries(create)

        return self._send(name, request)


def _without_http_retries(request: Callable[[], Any]) -> Any:
    """MLflow's own retries would repeat the request without looking."""
    before = os.environ.get(_HTTP_RETRIES)
    os.environ[_HTTP_RETRIES] = "0"
    try:
        return request()
    finally:
        if before is None:
            del os.environ[_HTTP_RETRIES]
        else:
            os.environ[_HTTP_RETRIES] = before
