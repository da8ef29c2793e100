"""MNN, through its module interface with fixed shapes."""

import platform
from typing import Any

import MNN
import numpy as np

from ..arrays import Named
from ..results import CellError, Reason
from . import Run, Setup

VERSION = MNN.version()
BACKENDS = {"cpu": {"CPU": 0}, "gpu": {"CUDA": 2, "Metal": 1, "OpenCL": 3, "Vulkan": 7}}
PRECISIONS = {"f32": "high", "f16": "low"}
expr = MNN.expr


def _variable(array: Any, layout: Any) -> Any:
    if array.dtype == np.int64:
        array = array.astype(np.int32)
    kinds = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8}
    return expr.const(array, array.shape, layout, kinds[array.dtype.name])


def _backend(setup: Setup) -> int:
    for name, backend in BACKENDS[setup.backend].items():
        # It would fall back to the CPU in silence.
        if backend == 0 or MNN.Interpreter.createRuntime(({"backend": backend},))[1][0]:
            setup.notes.extend([name] * (backend != 0))
            return backend
    raise CellError(Reason.NO_PROCESSOR, "it finds no GPU")


def load(setup: Setup) -> Run:
    has_half = setup.backend == "gpu" or platform.machine() in ("aarch64", "arm64")
    setup.require(setup.floats == "f32" or (setup.floats == "f16" and has_half))
    config = {"backend": _backend(setup), "precision": PRECISIONS[setup.floats]}
    if setup.backend == "cpu":  # On a GPU this key holds flags.
        config["numThread"] = setup.threads
    manager = MNN.nn.create_runtime_manager((config,))
    module = MNN.nn.load_module_from_file(
        str(setup.path), [], [], runtime_manager=manager, shape_mutable=False, rearrange=True
    )
    info = module.get_info()
    plain = expr.NHWC if any(v.data_format == expr.NHWC for v in info["inputs"]) else expr.NCHW
    names = info["inputNames"]
    order = names if set(names) == set(setup.inputs) else list(setup.inputs)

    def run(inputs: Named, keep: Any = manager) -> list[Any]:
        outputs = module.forward([_variable(inputs[name], plain) for name in order])
        if not outputs:
            raise CellError(Reason.UNSUPPORTED, "an operator of the model failed")
        plains = [expr.convert(y, plain) if y.data_format == expr.NC4HW4 else y for y in outputs]
        return [np.array(y.read()) for y in plains]

    return run
