"""From a program of `torch.export`."""

import warnings
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .. import arrays

warnings.simplefilter("ignore")


class Flat(torch.nn.Module):
    """Takes and gives flat tensors, however the program nests them."""

    def __init__(self, path: str) -> None:
        super().__init__()
        program = torch.export.load(path)
        self.nesting, self.inner = program.call_spec.in_spec, program.module(check_guards=False)
        self.inner.train = lambda mode=True: self.inner  # Its mode was fixed at export.
        for module in self.modules():
            module.training = False
        self.requires_grad_(False)

    def forward(self, *inputs: Any) -> Any:
        positional, named = pytree.tree_unflatten(list(inputs), self.nesting)
        return tuple(pytree.tree_leaves(self.inner(*positional, **named)))


def _calls(samples: str) -> list[tuple[Any, ...]]:
    return [tuple(map(torch.from_numpy, call.values())) for call in arrays.load(samples)]


def to_onnx(source: str, target: str, samples: str) -> None:
    names = list(arrays.load(samples)[0])
    torch.onnx.export(Flat(source), _calls(samples)[0], target, input_names=names, verbose=False)


def to_torchscript(source: str, target: str, samples: str) -> None:
    """Freezing folds the batch norms into the convolutions."""
    module = Flat(source)
    for tensor in module.parameters():
        if tensor.ndim == 4:
            tensor.data = tensor.data.contiguous(memory_format=torch.channels_last)
    with torch.no_grad():
        traced = torch.jit.trace(module, _calls(samples)[0], check_trace=False)
    torch.jit.save(torch.jit.freeze(traced), target)


def to_tflite(source: str, target: str, samples: str) -> None:
    """Images go in with their channels last, as LiteRT's kernels want them."""
    import litert_torch

    module, call = Flat(source), _calls(samples)[0]
    if images := [i for i, x in enumerate(call) if arrays.is_image(x.shape)]:
        module = litert_torch.to_channel_last_io(module, args=images).eval()
        call = tuple(
            x.permute(0, 2, 3, 1).contiguous() if i in images else x for i, x in enumerate(call)
        )
    litert_torch.convert(module, call).export(target)


def _write_pte(module: Any, call: tuple[Any, ...], target: str) -> None:
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.utils.configs import (
        get_transform_passes,
        get_xnnpack_edge_compile_config,
    )
    from executorch.exir import to_edge_transform_and_lower

    lowered = to_edge_transform_and_lower(
        torch.export.export(module, call),
        transform_passes=get_transform_passes(),
        partitioner=[XnnpackPartitioner()],
        compile_config=get_xnnpack_edge_compile_config(),
    )
    with open(target, "wb") as file:
        lowered.to_executorch().write_to_file(file)


def to_pte(source: str, target: str, samples: str) -> None:
    _write_pte(Flat(source), _calls(samples)[0], target)


def to_int8_pte(source: str, target: str, samples: str) -> None:
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    calls, is_text = _calls(samples), arrays.is_text(arrays.load(samples)[0])
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=is_text)
    module = torch.export.export(Flat(source), calls[0]).module()
    observed = prepare_pt2e(module, xnnpack.XNNPACKQuantizer().set_global(config))
    with torch.no_grad():
        for call in calls:
            observed(*call)
    _write_pte(convert_pt2e(observed), calls[0], target)
