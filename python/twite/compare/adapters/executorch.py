"""ExecuTorch. The file says what is delegated; those made here go to XNNPACK."""

from importlib import metadata
from typing import Any

import torch
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime, Verification

from ..arrays import Named
from . import Run, Setup

VERSION = metadata.version("executorch")


def load(setup: Setup) -> Run:
    setup.require(setup.floats == "f32", "it computes in the types of the file")
    torch.set_num_threads(setup.threads)
    portable_lib._unsafe_reset_threadpool(setup.threads)  # Safe before a model is loaded.
    program = Runtime.get().load_program(setup.path, verification=Verification.Minimal)
    method = program.load_method("forward")

    def run(inputs: Named, keep: Any = program) -> list[Any]:
        return [y.numpy() for y in method.execute([torch.from_numpy(x) for x in inputs.values()])]

    return run
