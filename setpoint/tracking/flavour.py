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
    model = Model(
        artifact_path="model", run_id=run_id, signature=ModelSignature(_inputs(predictor), _outputs(predictor))
    )
    mlflow.pyfunc.add_to_model(model, loader_module="setpoint.tracking.loader")
    model.save(str(folder / "MLmodel"))
    environment = {"python": platform.python_version(), "dependencies": ["-r requirements.txt"]}
    (folder / "python_env.yaml").write_text(yaml.safe_dump(environment), encoding="utf-8")
    (folder / "requirements.txt").write_text(_REQUIREMENTS, encoding="utf-8")


def _inputs(predictor: Predictor) -> Schema:
    """Every column that `predict` reads, because MLflow drops the others."""
    optional = [*predictor.targets, *([predictor.clock.column] if predictor.clock else [])]
    required = dict.fromkeys(predictor.columns.sources, True)
    required |= {name: False for name in optional if name not in required}
    # A `double` input would refuse a column of whole numbers. The predictor checks the types itself.
    return Schema([ColSpec(AnyType(), name, required=needed) for name, needed in required.items()])


def _outputs(predictor: Predictor) -> Schema:
    layout = predictor.layout
    always = [*(ColSpec("double", name) for name in layout.numbers), ColSpec("boolean", "in_domain")]
    echoed = [ColSpec(AnyType(), layout.time, required=False)] if layout.time else []
    echoed += [ColSpec("double", name, required=False) for name in layout.measured]
    return Schema([*always, ColSpec("string", layout.quality), *echoed])
