"""Whole networks as .pt2 and .onnx, with PyTorch's gradients in each file's names and layout.

Beside each file is <file>.gradients: a pickle of the inputs, the labels, the loss, and for each
weight its gradient in float64 and the error of PyTorch's own in float32. For a network in training
mode it also has the running statistics after one step.
"""

import copy
import json
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torchvision
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional
from twite.compare.suite import weights

from zoo.programs import Inputs, to_numpy
from zoo.small_programs import DictTransformer

CLASSES = 10
FREE = torch.export.Dim.AUTO


@dataclass(frozen=True)
class Network:
    module: nn.Module
    inputs: Inputs  # In the order of the arguments.
    sizes: Any = None  # torch.export's dynamic_shapes.
    for_onnx: "Network | None" = None  # The same weights behind flat inputs, if these are nested.


def mlp() -> Network:
    layers = [nn.Linear(20, 48), nn.ReLU(), nn.Linear(48, 33), nn.Tanh(), nn.Linear(33, CLASSES)]
    return Network(nn.Sequential(*layers), {"input": torch.randn(17, 20)}, {"input": {0: FREE}})


def lenet() -> Network:
    module = nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.AvgPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, CLASSES)),
    )
    return Network(module, {"input": torch.randn(8, 1, 28, 28)}, {"input": {0: FREE}})


def mobilenet() -> Network:
    module = torchvision.models.mobilenet_v2(num_classes=CLASSES, dropout=0)
    weights.randomize(module, ())
    weights.calibrate(module, (1, 3, 64, 64))
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 0.1
    return Network(module, {"x": torch.randn(4, 3, 64, 64)})


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(16, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        steps, (_, memory) = self.lstm(x)
        return self.head(steps.mean(1) + torch.cat([memory[0], memory[-1]], 1))


def lstm() -> Network:
    return Network(Recurrent(), {"x": torch.randn(5, 11, 6)})


def context_of(length: Tensor, time_of_day: Tensor) -> dict[str, Any]:
    return {"len": length, "time": time_of_day, "scale": 1.5, "device": "cpu"}


class FlatTransformer(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, src: Tensor, length: Tensor, hour: Tensor) -> Tensor:
        return self.inner(src, context_of(length, hour))


def dict_transformer() -> Network:
    module = DictTransformer()
    with torch.no_grad():
        for parameter in module.parameters():  # Or some are equal, and an exporter merges those.
            parameter.add_(torch.randn_like(parameter) * 0.05)
    src, hour = torch.randint(100, (12, 3)), torch.randint(24, (12, 3))
    length = torch.tensor([12, 1, 7])
    both = {0: FREE, 1: FREE}
    context = {"len": {0: FREE}, "time": both, "scale": None, "device": None}
    flat = Network(
        FlatTransformer(module),
        {"src": src, "length": length, "hour": hour},
        {"src": both, "length": {0: FREE}, "hour": both},
    )
    inputs = {"src": src, "context": context_of(length, hour)}
    return Network(module, inputs, {"src": both, "context": context}, flat)


NETWORKS: dict[str, Callable[[], Network]] = {
    "mlp": mlp,
    "lenet": lenet,
    "mobilenet_v2": mobilenet,
    "lstm": lstm,
    "dict_transformer": dict_transformer,
}


@torch.no_grad()
def move_off_kinks(network: Network) -> None:
    """Shifts each batch norm's bias a little, so that no result is close to ReLU6's 0 or 6.

    Among millions of results, a few would be within rounding of one. Which side they fall on then
    depends on the order of a sum, and changes a gradient by a hundredth, in PyTorch's float32 too.
    """
    shifts = torch.linspace(-0.03, 0.03, 61)

    def shift(norm: nn.Module, _: Any, y: Tensor) -> Tensor:
        margins = [((y + each - 3).abs() - 3).abs().amin((0, 2, 3)) for each in shifts]
        best = shifts[torch.stack(margins).argmax(0)]
        norm.bias.add_(best)
        return y + best.view(-1, 1, 1)

    norms = [layer for layer in network.module.modules() if isinstance(layer, nn.BatchNorm2d)]
    hooks = [norm.register_forward_hook(shift) for norm in norms]
    network.module(*network.inputs.values())
    for hook in hooks:
        hook.remove()


def oracle(module: nn.Module, inputs: Inputs) -> dict[str, Any]:
    """The gradients of the cross-entropy, by the module's own names."""
    runs = {}
    for dtype in (torch.float32, torch.float64):
        twin = copy.deepcopy(module).to(dtype).requires_grad_()
        is_float = [isinstance(x, Tensor) and x.is_floating_point() for x in inputs.values()]
        logits = twin(
            *(x.to(dtype) if f else x for x, f in zip(inputs.values(), is_float, strict=True))
        )
        labels = (torch.arange(logits[..., 0].numel()) * 7 % CLASSES).view(logits.shape[:-1])
        loss = functional.cross_entropy(logits.flatten(0, -2), labels.flatten())
        loss.backward()
        runs[dtype] = {name: parameter.grad for name, parameter in twin.named_parameters()}
    exact, rounded = runs[torch.float64], runs[torch.float32]
    running = {name: x for name, x in twin.named_buffers() if "running" in name and twin.training}
    found: dict[str, Any] = to_numpy(
        {
            "inputs": inputs,
            "labels": labels,
            "loss": loss.item(),
            "gradients": {
                name: (x, (rounded[name] - x).abs().max().item()) for name, x in exact.items()
            },
            "running": running,
        }
    )
    return found


def without_batch_norm(module: nn.Module) -> nn.Module:
    """A copy with each batch norm folded into the convolution before it, as exporters do."""
    module = copy.deepcopy(module)
    for block in module.modules():
        for i, layer in enumerate(block if isinstance(block, nn.Sequential) else []):
            if isinstance(layer, nn.BatchNorm2d):
                block[i - 1] = nn.utils.fuse_conv_bn_eval(block[i - 1], layer)
                block[i] = nn.Identity()
    return module


def onnx_oracle(network: Network, path: Path) -> dict[str, Any]:
    """Exporters rename weights, and turn, reorder and join them, so they are found by value."""
    module = without_batch_norm(network.module)
    own = {name: parameter.detach().numpy() for name, parameter in module.named_parameters()}
    stored = {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    stored = {name: x for name, x in stored.items() if x.dtype == np.float32 and x.size > 1}
    whole = {}  # From the file's name to the module's, and whether it was turned.
    for name, x in stored.items():
        for source, turned in ((source, turned) for source in own for turned in (False, True)):
            view = own[source].T if turned else own[source]
            if view.shape == x.shape and np.allclose(view, x, rtol=1e-4, atol=1e-5):
                view[...] = x  # The module takes the file's own rounding.
                whole[name] = (source, turned)
                break

    found = oracle(module, network.inputs)
    exact = found["gradients"]
    found["gradients"] = {
        name: (exact[source][0].T if turned else exact[source][0], exact[source][1])
        for name, (source, turned) in whole.items()
    }
    rest = own.keys() - {source for source, _ in whole.values()}
    by_value = {
        value: slope
        for source in rest
        for value, slope in zip(own[source].flat, exact[source][0].flat, strict=True)
    }
    assert len(by_value) == sum(own[source].size for source in rest), "two weights are equal"
    unplaced = set(by_value)
    for name, x in stored.items():
        if name not in whole and all(value in by_value for value in x.flat):
            gradient = np.reshape([by_value[value] for value in x.flat], x.shape)
            found["gradients"][name] = (gradient, min(exact[source][1] for source in rest))
            unplaced -= set(x.flat)
    assert not unplaced, f"{path.name} lacks some of {rest}"
    return found


def write_program(network: Network, path: Path) -> dict[str, Any]:
    arguments = tuple(network.inputs.values())
    exported = torch.export.export(network.module, arguments, dynamic_shapes=network.sizes)
    exported.example_inputs = None
    torch.export.save(exported.run_decompositions() if ".core." in path.name else exported, path)
    return oracle(network.module, network.inputs)


def write_onnx(network: Network, path: Path) -> dict[str, Any]:
    network = network.for_onnx or network
    axes = {
        name: {axis: f"{name}{axis}" for axis in axes}
        for name, axes in (network.sizes or {}).items()
    }
    dynamo = ".dynamo." in path.name
    torch.onnx.export(
        network.module,
        tuple(network.inputs.values()),
        path,
        input_names=list(network.inputs),
        dynamo=dynamo,
        external_data=False,
        verbose=False,
        **({"dynamic_shapes": network.sizes} if dynamo else {"dynamic_axes": axes}),
    )
    return onnx_oracle(network, path)


KINDS = ("default.pt2", "core.pt2", "dynamo.onnx", "script.onnx")
FILES = [f"{name}.{kind}" for name in NETWORKS for kind in KINDS] + ["mobilenet_v2.training.pt2"]


def export_all(folder: Path) -> None:
    for file in FILES:
        if (folder / f"{file}.gradients").exists():
            continue
        start = time.monotonic()
        torch.manual_seed(0)
        network = NETWORKS[file.split(".")[0]]()
        (network.for_onnx or network).module.train(".training." in file)
        move_off_kinks(network)
        write = write_onnx if file.endswith(".onnx") else write_program
        (folder / f"{file}.gradients").write_bytes(pickle.dumps(write(network, folder / file)))
        print(f"exported {file} in {time.monotonic() - start:.0f} s", flush=True)
    (folder / "index.json").write_text(json.dumps(FILES))
