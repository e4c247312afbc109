"""Writing a model for use without setpoint."""

from importlib.util import find_spec
from pathlib import Path

from setpoint.commands.load import load
from setpoint.common.errors import InputError, suggestion
from setpoint.common.wording import count, quoted
from setpoint.results.replacing import Output

_FORMATS = {"onnx": "float32", "onnx-float64": "float64"}


def export(model: str | Path, output: str | Path, format: str = "onnx") -> str:
    """`model` is a results folder or `models:/NAME@champion`. Returns a sentence that says what was written."""
    if format not in _FORMATS:
        raise InputError(f"--format: there is no format '{format}'. {suggestion(format, _FORMATS)}")
    if not find_spec("onnx"):
        raise InputError("Export needs the package onnx, setpoint's extra of that name: pip install onnx")
    from google.protobuf.message import EncodeError

    from setpoint.predictor.onnx.model import to_onnx

    target = Output(Path(output), "export")
    target.require_replaceable()
    predictor = load(model)
    try:
        exported = to_onnx(predictor, double=_FORMATS[format] == "float64")
        content = exported.SerializeToString(deterministic=True)
    except EncodeError:
        raise InputError("This model exceeds the 2 GB of an ONNX file. Train fewer trees or members.") from None
    with target.writing() as file:
        file.write_bytes(content)
    inputs = f"{count(len(predictor.columns.sources), 'input')} (numbers as {_FORMATS[format]})"
    defaults = {tensor.name for tensor in exported.graph.initializer}
    if optional := [each.name for each in exported.graph.input if each.name in defaults]:
        inputs += f", and optionally {quoted(optional, len(optional))}"
    dynamic = " It is dynamic: give rows in time order, and pass the state on from call to call."
    advice = dynamic if predictor.needs_history else ""
    return f"Wrote {output}: {inputs}; the first output holds {quoted(predictor.targets)}.{advice}"
