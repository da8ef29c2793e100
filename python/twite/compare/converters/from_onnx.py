"""From ONNX. OpenVINO and MNN read TFLite files too."""

import importlib
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

from .. import arrays
from ..results import CellError, Reason
from . import sums_saturate

PNNX_TYPES = {"float32": "f32", "int64": "i64", "int32": "i32", "uint8": "u8", "bool": "bool"}


def to_int8(source: str, target: str, samples: str) -> None:
    from onnxruntime import quantization as q

    calls = arrays.load(samples)
    options = {"per_channel": True, "reduce_range": sums_saturate()}
    if arrays.is_text(calls[0]):
        q.quantize_dynamic(source, target, ["MatMul", "Gemm"], **options)
        return
    q.quant_pre_process(source, "prepared.onnx", skip_symbolic_shape=True)
    remaining = iter(calls)
    reader = SimpleNamespace(get_next=lambda: next(remaining, None))
    q.quantize_static(
        "prepared.onnx", target, reader, activation_type=q.QuantType.QUInt8, **options
    )


def to_openvino(source: str, target: str, samples: str) -> None:
    """Merely read, a model keeps a Reshape before each depthwise filter, which misleads NNCF."""
    import openvino as ov

    ov.save_model(ov.convert_model(source), target, compress_to_fp16=False)


def to_ncnn(source: str, target: str, samples: str) -> None:
    """pnnx's own program needs no PyTorch. It writes beside its input, so that is a copy."""
    import onnx

    onnx.save(onnx.load(source), "model.onnx")
    package = find_spec("pnnx")
    assert package and package.origin
    program = shutil.which("pnnx", path=Path(package.origin).parent)
    shapes = [
        f"{list(x.shape)}{PNNX_TYPES[x.dtype.name]}" for x in arrays.load(samples)[0].values()
    ]
    shape = "inputshape=" + ",".join(shapes).replace(" ", "")
    if status := subprocess.run([str(program), "model.onnx", shape, "fp16=0"]).returncode:
        raise CellError(Reason.CRASHED, f"it ended with status {status}")
    shutil.move("model.ncnn.param", target)
    shutil.move("model.ncnn.bin", Path(target).with_suffix(".bin"))


def to_mnn(source: str, target: str, samples: str) -> None:
    """Calls the converter itself: its Python wrapper reports each use to a server."""
    kind = "TFLITE" if source.endswith(".tflite") else "ONNX"
    arguments = ["-f", kind, "--modelFile", source, "--MNNModel", target, "--bizCode", "twite"]
    importlib.import_module("_tools").mnnconvert(["mnnconvert", *arguments])
