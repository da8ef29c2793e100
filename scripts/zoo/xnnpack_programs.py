"""Exports .pte files that are lowered to XNNPACK, to $TWITE_CACHE/xnnpack_programs.

They are written as in `executorch_programs`, which has the lowered transformer.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from zoo import executorch_programs as plain
from zoo.executorch_programs import Export, module_of, quantized, traced
from zoo.programs import Program


def functions() -> Program:
    def forward(self: Any, x: Tensor, y: Tensor) -> Any:
        positive = x.abs() + 1
        return [
            *(x + y, x - y, x * y, x / positive, x.minimum(y), x.maximum(y), -x, x.floor()),
            *(x.ceil(), x.exp(), x.sin(), x.cos(), x.tanh(), x.sigmoid(), x.softmax(-1), x**2),
            *(positive.log(), positive.sqrt(), positive.rsqrt(), x.clamp(-0.5, 0.7), x.relu()),
            *(functional.gelu(x), functional.hardswish(x), functional.leaky_relu(x, 0.2)),
            *(functional.elu(x), x.permute(2, 0, 1), x.reshape(4, -1), x[:, 1:3], x.clone() + 1),
            *(functional.pad(x, (1, 2, 0, 1), value=1.5), x @ x.transpose(1, 2), x[0] @ self.w),
            *(functional.interpolate(x[None], (5, 3), None, "bilinear", c) for c in (True, False)),
            *(torch.cat([x, -x, x * y, positive, x * 2, x * 3][:n], 1) for n in range(2, 7)),
        ]

    module = module_of(forward, w=nn.Parameter(torch.randn(4, 5)))
    return Program(module, [{"x": torch.randn(2, 3, 4), "y": torch.randn(3, 1)}], positional=2)


def layers() -> Program:
    """Each kind of layer that has weights. Its rows are of any number."""
    module = nn.Sequential(
        *(nn.Conv2d(3, 4, (3, 2), (2, 1), (1, 0), (1, 2)), nn.PReLU(4)),
        *(nn.Conv2d(4, 8, 3, padding=1, groups=4), nn.ReLU6(), nn.MaxPool2d(2, ceil_mode=True)),
        *(nn.ConvTranspose2d(8, 6, (3, 2), 2, (1, 0), (1, 0), groups=2), nn.Hardswish()),
        *(nn.AvgPool2d(3, 2, 1, count_include_pad=False), nn.Upsample((5, 7), mode="bilinear")),
        *(nn.Conv2d(6, 8, 1, groups=2), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        nn.Linear(8, 10),
    )
    calls = [{"input": torch.randn(batch, 3, 9, 11)} for batch in (3, 1, 5)]
    return Program(module, calls, {"input": {0: Dim("batch", max=5)}})


def channels_last() -> Program:
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2))
    image = torch.randn(2, 3, 8, 10).to(memory_format=torch.channels_last)
    return Program(module, [{"input": image}])


def convnet() -> Program:
    image = torch.randn(2, 3, 8, 10)
    return Program(plain.small_convnet(), [{"input": image}])


def perceptron(dtype: torch.dtype = torch.float32) -> Program:
    module = nn.Sequential(nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 10)).to(dtype)
    calls = [{"input": torch.randn(2, rows, 64, dtype=dtype)} for rows in (3, 1, 6)]
    return Program(module, calls, {"input": {1: Dim("rows", max=6)}})


def in_float16() -> Program:
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Linear(8, 5), nn.Sigmoid()).half()
    return Program(module, [{"input": torch.randn(2, 3, 8, 10).half()}])


def with_data_file() -> Program:
    from executorch.exir.passes.external_constants_pass import (
        delegate_external_constants_pass_unlifted,
    )

    program = perceptron()
    module = traced(program)
    delegate_external_constants_pass_unlifted(module, lambda _: "external_weights")
    return replace(program, module=module)


def in_groups() -> Program:
    from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_

    program = perceptron()
    config = Int8DynamicActivationIntxWeightConfig(torch.int4, PerGroup(32))
    quantize_(program.module, config)
    return program


DYNAMIC = {"is_per_channel": True, "is_dynamic": True}
FOUR_BITS = {"weight_qmin": -8, "weight_qmax": 7}
PROGRAMS: dict[str, Callable[[], Program]] = {
    "functions": functions,
    "layers": layers,
    "channels_last": channels_last,
    "external_weights": with_data_file,
    "float16": in_float16,
    "mobilenet_v2": plain.classifier,
    "minilm": lambda: plain.minilm().program,
    "int8_by_tensor": lambda: quantized(convnet(), is_per_channel=False),
    "int8_dynamic": lambda: quantized(perceptron(), **DYNAMIC),
    "int4_by_channel": lambda: quantized(perceptron(), **DYNAMIC, **FOUR_BITS),
    "int4_by_group": in_groups,
    "int8_mobilenet_v2": lambda: quantized(plain.classifier(), is_per_channel=True),
}


def lowered(name: str) -> Export:
    return Export(PROGRAMS[name](), xnnpack=True, trains=name == "layers", runs=name[:3] == "int")


if __name__ == "__main__":
    plain.main("xnnpack_programs", {name: partial(lowered, name) for name in PROGRAMS})
