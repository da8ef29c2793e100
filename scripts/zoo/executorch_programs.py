"""Exports .pte files with ExecuTorch's own package, to $TWITE_CACHE/executorch_programs.

It runs in build/peers. Beside each <name>.pte is <name>.calls, as `programs` describes it, with the
names that the file gives the inputs. Some have <name>.gradients too: PyTorch's, in its own order.
"""

import copy
import json
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import Tensor, nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.export import Dim
from torch.nn import functional

from zoo import CACHE
from zoo.programs import Inputs, Program, to_numpy
from zoo.small_programs import SMALL, dict_transformer


@dataclass(frozen=True)
class Export:
    program: Program
    options: dict[str, Any] = field(default_factory=dict)  # Of ExecutorchBackendConfig.
    xnnpack: bool = False
    trains: bool = False
    runs: bool = False  # Whether <name>.runtime lists what ExecuTorch itself gives for each call.


EXPORTS: dict[str, Callable[[], Export]] = {}


def listed(build: Callable[[], Export]) -> Callable[[], Export]:
    EXPORTS[build.__name__] = build
    return build


def module_of(forward: Callable[..., Any], **members: Any) -> nn.Module:
    module = type("Module", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        if type(member) is Tensor:
            module.register_buffer(name, member)
        else:
            setattr(module, name, member)
    return module


def with_rows(module: nn.Module) -> Program:
    """For a module that takes x [rows, 6]."""
    calls = [{"x": torch.randn(count, 6) + (-1) ** count} for count in (7, 1, 4, 2)]
    return Program(module, calls, {"x": {0: Dim.AUTO(max=7)}})


def borrowed(name: str) -> Program:
    return with_rows(SMALL[name][0]().module)


@listed
def transformer() -> Export:
    return Export(dict_transformer(), trains=True)


@listed
def transformer_xnnpack() -> Export:
    return Export(replace(dict_transformer(), positional=0), xnnpack=True)


@listed
def cond() -> Export:
    return Export(borrowed("cond"))


@listed
def cond_on_size() -> Export:
    return Export(borrowed("cond_on_size"))


@listed
def size_arithmetic() -> Export:
    def forward(_: Any, x: Tensor) -> Any:
        rows = x.shape[0]
        part = x.reshape(rows * 3, 2)[: (rows * 3 + 1) // 2]
        return part, x / rows + rows % 3, x * torch.sym_max(rows, 3), rows * 2, x * (rows / 2)

    return Export(with_rows(module_of(forward)))


@listed
def buffers() -> Export:
    passes = [InitializedMutableBufferPass(["total", "calls"])]
    return Export(borrowed("buffers"), {"passes": passes, "emit_mutable_buffer_names": True})


@listed
def buffers_as_cache() -> Export:
    def forward(self: Any, x: Tensor, place: Tensor) -> Any:
        self.cache.index_put_((place,), x)
        self.sums.add_(self.cache.view(-1)[:6])
        start = place[0].item()
        torch._check(start >= 0)
        torch._check(start < 4)
        return self.cache.view(2, -1).sum(0), self.sums * 1, self.cache.narrow(0, start, 1) + 1

    module = module_of(forward, cache=torch.zeros(4, 6), sums=torch.zeros(6))
    calls = [{"x": torch.randn(1, 6), "place": torch.tensor([i])} for i in (0, 1, 3, 0)]
    return Export(Program(module, calls, positional=0))


@listed
def loops() -> Export:
    def forward(self: Any, x: Tensor) -> Any:
        def row(each: Tensor, other: Tensor) -> Tensor:
            return torch.cond(each.sum() > 0, torch.add, torch.mul, (each, other))

        def step(carried: Tensor, each: Tensor) -> Any:
            return (carried + self.layer(each)).tanh(), carried * each

        return map_rows(row, x, x[0] * 2), *scan(step, x[0] + 1, x)

    layer = nn.Linear(6, 6).requires_grad_(False)
    return Export(with_rows(module_of(forward, layer=layer)))


@listed
def overloads() -> Export:
    """Those whose out variants are oddly named, or take other arguments."""

    def forward(_: Any, x: Tensor, extra: list[Tensor]) -> Any:
        m, y = x > 0, extra[0]
        y.mul_(2)
        results = [
            *(m.any(), m.any(1), m.any((0, 1)), x.max(), x.min(), *x.max(1), *x.min(0), x.mean()),
            *(x.mean(1), x.sum(0), x.sum(), x.prod(1), x.prod(), x.var(1), *x.topk(2), x.cumsum(1)),
            *(x.div(y, rounding_mode="floor"), x.argmax(1), x.long(), x.clamp(min=y), 2**x, x**2),
            *(torch.arange(2, 9, 3), torch.full((2,), 1.5), torch.ones_like(m), x.where(m, y)),
            *(*x.split(4, 1), *x.unbind(0), x[:, torch.tensor([4, 1])], x.view(2, -1) + 1, x + y),
            *(functional.gelu(x, approximate="tanh"), functional.pad(x, (1, 2)), x.sum(1).double()),
            functional.interpolate(x[None, None], scale_factor=2.0, mode="bilinear"),
            *functional.max_pool2d(x[None], 2, return_indices=True),
        ]
        return {"results": results, "none": None}

    calls = [{"x": torch.randn(4, 6), "extra": [torch.rand(4, 6) + 0.5]} for _ in range(2)]
    return Export(Program(module_of(forward), calls, positional=2))


def small_convnet() -> nn.Module:
    layers = [
        nn.Conv2d(3, 4, 3),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.Conv2d(4, 4, 3),
        nn.GroupNorm(2, 4),
    ]
    return nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(24, 10))


@listed
def external_weights() -> Export:
    calls = [{"input": torch.randn(batch, 3, 8, 10)} for batch in (3, 1, 5)]
    program = Program(small_convnet(), calls, {"input": {0: Dim("batch", max=5)}})
    return Export(program, {"external_constants": True}, trains=True)


@listed
def channels_last() -> Export:
    module = small_convnet()[:4].to(memory_format=torch.channels_last)
    image = torch.randn(2, 3, 8, 10).to(memory_format=torch.channels_last)
    return Export(Program(module, [{"input": image}]))


@listed
def quantized_embeddings() -> Export:
    import executorch.exir.passes._quant_patterns_and_replacements  # noqa: F401  It defines them.

    def forward(self: Any, ids: Tensor) -> Any:
        q, signed = torch.ops.quantized_decomposed, self.table.to(torch.int8)
        return (
            q.embedding_byte(self.signed, self.scales[:, 0], None, -128, 127, ids),
            q.embedding_byte.dtype(
                signed, self.scales, self.zeros, -128, 127, ids, dtype=torch.float
            ),
            q.embedding_4bit(self.table, self.scales, self.zeros, -8, 7, ids),
            q.embedding_2bit(self.table, self.scales, None, -2, 1, ids),
        )

    module = module_of(
        forward,
        table=torch.randint(256, (5, 8), dtype=torch.uint8),
        signed=torch.randint(-128, 128, (5, 8), dtype=torch.int8),
        scales=torch.rand(5, 2),
        zeros=torch.randint(-2, 2, (5, 2)).float(),
    )
    return Export(Program(module, [{"ids": torch.tensor([[4, 0, 2], [1, 1, 3]])}]))


def classifier() -> Program:
    from zoo import large_programs

    return large_programs.classifier("mobilenet_v2")


@listed
def mobilenet_v2() -> Export:
    return Export(classifier())


def traced(program: Program) -> Any:
    example = tuple(program.calls[0].values())
    exported = torch.export.export(program.module.eval(), example, dynamic_shapes=program.sizes)
    return exported.module()


def quantized(program: Program, **options: Any) -> Program:
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    config = xnnpack.get_symmetric_quantization_config(**options)
    observed = prepare_pt2e(traced(program), xnnpack.XNNPACKQuantizer().set_global(config))
    observed(*program.calls[0].values())
    return replace(program, module=convert_pt2e(observed))


@listed
def mobilenet_v2_int8() -> Export:
    import executorch.extension.pybindings.portable_lib
    import executorch.kernels.quantized  # noqa: F401  After that one, it adds the out variants.

    return Export(quantized(classifier(), is_per_channel=True))


@listed
def minilm() -> Export:
    from transformers import BertModel
    from twite.compare.suite.networks import MINILM

    def forward(self: Any, tokens: Inputs) -> Any:
        return {"hidden": self.bert(**tokens).last_hidden_state}

    def call(batch: int, steps: int) -> Inputs:
        ids, mask = (
            torch.randint(30000, (batch, steps)),
            torch.ones(batch, steps, dtype=torch.int64),
        )
        mask[-1, steps // 2 + 1 :] = 0
        return {"tokens": {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}}

    calls = [call(2, 9), call(1, 128), call(3, 1)]
    axes = {0: Dim.AUTO(max=4), 1: Dim.AUTO(max=256)}
    sizes = {"tokens": dict.fromkeys(calls[0]["tokens"], axes)}
    return Export(
        Program(module_of(forward, bert=BertModel.from_pretrained(MINILM)), calls, sizes, 0)
    )


def gradients_of(program: Program) -> dict[str, Any]:
    with torch.enable_grad():
        logits = program.module(**program.calls[0])
        labels = (torch.arange(logits[..., 0].numel()) * 7 % 10).view(logits.shape[:-1])
        functional.cross_entropy(logits.flatten(0, -2), labels.flatten()).backward()
    gradients = {name: parameter.grad for name, parameter in program.module.named_parameters()}
    return {"labels": labels, "gradients": gradients}


def run_in_executorch(path: Path, program: Program) -> list[Any]:
    from executorch.runtime import Runtime

    loaded = Runtime.get().load_program(path)
    method = loaded.load_method("forward")
    return [to_numpy(method.execute([*call.values()])[0]) for call in program.calls]


def write(export: Export, path: Path) -> None:
    program, partitioners = export.program, []
    if not isinstance(program.module, torch.fx.GraphModule):
        program.module.eval()
    if export.xnnpack:
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        partitioners.append(XnnpackPartitioner())
    example = list(copy.deepcopy(program.calls[0]).items())
    exported = torch.export.export(
        program.module,
        tuple(value for _, value in example[: program.positional]),
        dict(example[program.positional :]),
        dynamic_shapes=program.sizes,
    )
    config = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge_transform_and_lower(exported, partitioner=partitioners, compile_config=config)
    made = edge.to_executorch(ExecutorchBackendConfig(**export.options))
    path.write_bytes(made.buffer)
    made.write_tensor_data_to_file(path.parent)

    calls = []
    for call in program.calls:
        names = [f"arg{i}" if i < program.positional else name for i, name in enumerate(call)]
        inputs = to_numpy(dict(zip(names, call.values(), strict=True)))
        values = list(call.values())
        with torch.no_grad():
            calls.append((inputs, to_numpy(program.module(*values))))
    if export.trains:
        path.with_suffix(".gradients").write_bytes(pickle.dumps(to_numpy(gradients_of(program))))
    if export.runs:
        path.with_suffix(".runtime").write_bytes(pickle.dumps(run_in_executorch(path, program)))
    path.with_suffix(".calls").write_bytes(pickle.dumps(calls))  # Last: it marks the rest as whole.


def main(group: str, exports: dict[str, Callable[[], Export]]) -> None:
    warnings.simplefilter("ignore")
    folder = CACHE / group
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or exports:
        if not (folder / f"{name}.calls").exists():
            start = time.monotonic()
            torch.manual_seed(0)
            write(exports[name](), folder / f"{name}.pte")
            print(f"exported {name} in {time.monotonic() - start:.0f} s", flush=True)
    (folder / "index.json").write_text(json.dumps(list(exports)))


if __name__ == "__main__":
    main("executorch_programs", EXPORTS)
