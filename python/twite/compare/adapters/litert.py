"""LiteRT: on the CPU its interpreter with XNNPACK, and on the GPU its compiled model."""

from importlib import metadata
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.interpreter import Interpreter

from ..arrays import Named
from . import Run, Setup

VERSION = metadata.version("ai-edge-litert")


def _interpreter(setup: Setup) -> Any:
    interpreter = Interpreter(str(setup.path), num_threads=setup.threads)
    for details, array in zip(interpreter.get_input_details(), setup.inputs.values(), strict=True):
        if tuple(details["shape"]) != array.shape:
            interpreter.resize_tensor_input(details["index"], array.shape)
    return interpreter


def _on_cpu(setup: Setup) -> Run:
    setup.require(setup.floats == "f32")
    interpreter = _interpreter(setup)
    interpreter.allocate_tensors()
    sources = [details["index"] for details in interpreter.get_input_details()]
    results = [details["index"] for details in interpreter.get_output_details()]

    def run(inputs: Named) -> list[Any]:
        for index, array in zip(sources, inputs.values(), strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return run


def _on_gpu(setup: Setup) -> Run:
    from ai_edge_litert.options import GpuOptions, Options  # Older releases have only the CPU.

    setup.require(setup.floats != "bf16")
    options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(setup.floats == "f32"))
    try:
        model = CompiledModel.from_file(str(setup.path), options=options)
    except RuntimeError as error:
        setup.require(False, f"no GPU took the whole model: {error}")
    sources, results = model.create_input_buffers(0), model.create_output_buffers(0)
    types = [(d["shape"], np.dtype(d["dtype"])) for d in (r.get_tensor_details() for r in results)]

    def run(inputs: Named) -> list[Any]:
        for buffer, array in zip(sources, inputs.values(), strict=True):
            buffer.write(array)
        model.run_by_index(0, sources, results)
        return [
            buffer.read(int(np.prod(shape)), dtype.type).reshape(shape)
            for buffer, (shape, dtype) in zip(results, types, strict=True)
        ]

    return run


def load(setup: Setup) -> Run:
    lack = "its NNAPI delegate is only on Android, through its benchmark program"
    setup.require(setup.backend != "nnapi", lack)
    return _on_gpu(setup) if setup.backend == "gpu" else _on_cpu(setup)
