"""A run's result files, from its id, the start of its id, or the address of its model."""

from pathlib import Path

from mlflow.exceptions import MlflowException

from setpoint.errors import InputError
from setpoint.tracking.faults import explained
from setpoint.tracking.location import default_root
from setpoint.tracking.standing import fetch_results
from setpoint.tracking.store import Store
from setpoint.wording import quoted


@explained()
def download_results(address: str, folder: Path) -> Path:
    store = Store.open()
    run_id = run_of_model(store, address) if address.startswith("models:/") else _starting_with(store, address)
    if (status := store.client.get_run(run_id).info.status) != "FINISHED" and not store.client.list_artifacts(run_id):
        raise InputError(f"The run {run_id} has no results; it is {status}.")
    return fetch_results(run_id, folder)


def _starting_with(store: Store, prefix: str) -> str:
    ids = [run.info.run_id for run in store.runs("tags.`setpoint.command` LIKE '%'")]  # child runs have no command
    if not (found := [run_id for run_id in ids if run_id.startswith(prefix)]):
        raise InputError(f"'{prefix}' is neither a results folder nor the id of a run in the MLflow store.")
    if len(found) > 1:
        raise InputError(f"'{prefix}' starts the ids of several runs: {quoted(found)}.")
    return found[0]


def run_of_model(store: Store, uri: str) -> str:
    """`models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
    address = uri.removeprefix("models:/")
    name, mark, which = address.rpartition("@" if "@" in address else "/")
    if not mark:
        raise InputError(f"{uri}: write models:/NAME@champion or models:/NAME/VERSION.")
    find = store.client.get_model_version_by_alias if mark == "@" else store.client.get_model_version
    try:
        return find(name, which).run_id
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise  # the store has failed, and the model may well exist
        where = f" in {default_root()}" if store.root else ""
        raise InputError(f"There is no model {uri}{where}: {error.message}") from None
