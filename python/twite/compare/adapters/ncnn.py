"""ncnn, with its Winograd and packing defaults. Left alone, it would use 16 bits where it can."""

from importlib import metadata
from typing import Any

import ncnn
import numpy as np

from ..arrays import Named
from ..results import CellError, Reason
from . import Run, Setup

VERSION = metadata.version("ncnn")
NARROW = {"f32": (), "f16": ("use_fp16",), "bf16": ("use_bf16",)}  # How the options' names start.


def _mat(array: Any) -> Any:
    """Without the batch axis. It is a copy, since a first layer may work in place."""
    return ncnn.Mat(array[0] if array.ndim > 1 and len(array) == 1 else array).clone()


def load(setup: Setup) -> Run:
    on_gpu = setup.backend == "gpu"
    if on_gpu:
        setup.require(ncnn.get_gpu_count(), "it finds no Vulkan device")
        setup.notes.append(ncnn.get_gpu_info(ncnn.get_default_gpu_index()).device_name())
    elif setup.floats == "f16":
        setup.require(getattr(ncnn, "cpu_support_arm_asimdhp", bool)())
    net = ncnn.Net()
    for name in dir(net.opt):
        if name.startswith(NARROW["f16"] + NARROW["bf16"]):
            setattr(net.opt, name, name.startswith(NARROW[setup.floats]))
    net.opt.use_vulkan_compute = on_gpu
    net.opt.num_threads = setup.threads
    if net.load_param(str(setup.path)) or net.load_model(str(setup.path.with_suffix(".bin"))):
        raise CellError(Reason.UNSUPPORTED, "it cannot load a layer of the model")
    sources, results = net.input_names(), sorted(net.output_names(), key=lambda n: (len(n), n))

    def run(inputs: Named) -> list[Any]:
        arrays = [x.astype(np.int32) if x.dtype == np.int64 else x for x in inputs.values()]
        with net.create_extractor() as extractor:
            for name, array in zip(sources, arrays, strict=True):
                extractor.input(name, _mat(array))
            outputs = [extractor.extract(name) for name in results]
            if any(status for status, _ in outputs):
                raise CellError(Reason.UNSUPPORTED, "a layer of the model failed")
            return [np.array(mat) for _, mat in outputs]

    return run
