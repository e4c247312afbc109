"""The files that make a model folder an MLflow model."""

import platform
from pathlib import Path

import mlflow.pyfunc
import yaml
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from setpoint import __version__
from setpoint.predictor.predictor import Predictor

_REQUIREMENTS = f"""\
# setpoint is on no package index, where its name may be someone else's. Serve with `--env-manager local`,
# or build this wheel from setpoint's source (`uv build --wheel`) and put it into this folder.
./setpoint-{__version__}-py3-none-any.whl
"""


def describe_for_mlflow(predictor: Predictor, folder: Path, run_id: str) -> None:
    outputs = Schema([*(ColSpec("double", name) for name in predictor.outputs), ColSpec("boolean", "in_domain")])
    model = Model(artifact_path="model", run_id=run_id, signature=ModelSignature(_inputs(predictor), outputs))
    mlflow.pyfunc.add_to_model(model, loader_module="setpoint.tracking.loader")
    model.save(str(folder / "MLmodel"))
    environment = {"python": platform.python_version(), "dependencies": ["-r requirements.txt"]}
    (folder / "python_env.yaml").write_text(yaml.safe_dump(environment), encoding="utf-8")
    (folder / "requirements.txt").write_text(_REQUIREMENTS, encoding="utf-8")


def _inputs(predictor: Predictor) -> Schema:
    """Every column that `predict` reads, because MLflow drops the others."""
    required = {predictor.targets[update.target]: False for update in predictor.bias_updates}
    if predictor.clock and predictor.needs_history:
        required[predictor.clock.column] = False
    required = dict.fromkeys(predictor.columns.sources, True) | required
    # A `double` input would refuse a column of whole numbers. The predictor checks the types itself.
    return Schema([ColSpec(AnyType(), name, required=needed) for name, needed in required.items()])
