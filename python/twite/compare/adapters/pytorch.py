"""PyTorch, on frozen TorchScript that is optimized for inference. Its compiler is not used."""

import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..arrays import Named
from . import Run, Setup

VERSION = torch.__version__


def load(setup: Setup) -> Run:
    setup.require(setup.floats == "f32", "it computes in the types of the file")
    device = torch.device("cuda" if setup.backend == "gpu" else "cpu")
    setup.require(device.type == "cpu" or torch.cuda.is_available(), "it finds no CUDA device")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_num_threads(setup.threads)
    torch.set_flush_denormal(True)
    torch.set_grad_enabled(False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That TorchScript is deprecated.
        module = torch.jit.optimize_for_inference(torch.jit.load(setup.path, device).eval())

    def run(inputs: Named) -> list[Any]:
        tensors = [torch.from_numpy(array).to(device) for array in inputs.values()]
        with torch.inference_mode():
            return [y.cpu().numpy() for y in tree_leaves(module(*tensors))]

    return run
