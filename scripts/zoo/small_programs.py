"""Small modules, each for one thing that a .pt2 file can hold."""

from collections import namedtuple
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.utils import _pytree as pytree

from zoo.programs import BOTH, DEFAULT, Group, Inputs, Program

AUTO = Dim.AUTO
SMALL: Group = {}

Pair = namedtuple("Pair", ["low", "high"])
pytree._register_namedtuple(Pair, serialized_type_name="zoo.Pair")


class DictTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(100, 32)
        self.times = nn.Embedding(24, 32)
        self.places = nn.Parameter(torch.randn(512, 1, 32))
        layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(32, 10)

    def forward(self, src: Tensor, context: dict[str, Any]) -> Tensor:
        steps = src.shape[0]
        x = self.words(src) * context["scale"] + self.times(context["time"]) + self.places[:steps]
        causal = torch.ones(steps, steps, dtype=torch.bool, device=context["device"]).triu(1)
        padding = torch.arange(steps)[None] >= context["len"][:, None]
        x = self.encoder(x, mask=causal, src_key_padding_mask=padding, is_causal=True)
        return self.head(x)


def dict_transformer() -> Program:
    def call(steps: int, batch: int) -> Inputs:
        context = {
            "len": torch.randint(1, steps + 1, (batch,)),
            "time": torch.randint(24, (steps, batch)),
            "user": torch.randint(9, (batch,)),
            "scale": 1.5,
            "layers": 2,
            "device": "cpu",
        }
        return {"src": torch.randint(100, (steps, batch)), "context": context}

    shapes = [(12, 3), (1, 1), (1, 8), (2, 1), (7, 2), (33, 4), (64, 5), (129, 6), (200, 7)]
    calls = [call(*shape) for shape in (*shapes, (511, 1), (512, 8))]
    both = {0: Dim("steps", max=512), 1: Dim("batch", max=8)}
    context = {"len": {0: both[1]}, "time": both, "user": {0: both[1]}}
    sizes = {"src": both, "context": dict.fromkeys(calls[0]["context"]) | context}
    return Program(DictTransformer(), calls, sizes, positional=2)


SMALL["dict_transformer"] = (dict_transformer, BOTH)

Forward = Callable[[Any, Tensor], Any]


def case(
    dialects: tuple[str, ...] = BOTH,
    rows: tuple[int, ...] = (4, 1, 7, 2),
    **members: Callable[[], Any],
) -> Callable[[Forward], Forward]:
    """Makes a program of a `forward` that takes x [rows, 6]. Tensors in `members` are buffers."""

    def add(forward: Forward) -> Forward:
        def build() -> Program:
            module = type(forward.__name__, (nn.Module,), {"forward": forward})()
            for name, make in members.items():
                member = make()
                if type(member) is Tensor:
                    module.register_buffer(name, member)
                else:
                    setattr(module, name, member)
            calls = [{"x": torch.randn(count, 6) + (-1) ** count} for count in rows]
            return Program(module, calls, {"x": {0: AUTO}})

        SMALL[forward.__name__] = (build, dialects)
        return forward

    return add


@case()
def views(_: Any, x: Tensor) -> Any:
    cube = x.view(-1, 2, 3)
    return [
        *(cube.permute(2, 0, 1), cube.mT, x.T, x.t().reshape(-1), cube.movedim(0, -1)),
        *(x[:, 1:5:2], x[-1], x[:, -2:], x[..., None], x.narrow(1, -4, 2), x[:, :100]),
        *(x[:, :1].expand(2, -1, 4), x[:, :1].squeeze(1), cube.flatten(1), x.unflatten(1, (3, -1))),
        *(*x.split(4, 1), *x.split([1, 5], -1), *x.chunk(4, 1), *cube.unbind(1)),
        *(*x.tensor_split(4, 1), *x.tensor_split([1, 3], 1), x.unfold(1, 3, 2)),
        *(cube.diagonal(1, 1, 2), cube.diagonal(-1, 2, 1), x.as_strided((2, 2), (1, 2), 1)),
        *(x[:, 1:].as_strided((2,), (2,)), x[0].expand_as(x), x.to(torch.float64), x.long()),
    ]


@case(DEFAULT)  # run_decompositions() fixes the number of rows.
def writes_through_views(_: Any, x: Tensor) -> Any:
    y = x * 2
    left, cube, turned = y[:, :3], y.view(-1, 2, 3), y.t()
    before = left + 0
    turned[1].add_(10)
    cube[:, 1].relu_()
    y[:, ::2] *= 3
    y[0, 1:3] = 7
    cube.diagonal(0, 1, 2).sub_(1)
    y.chunk(2, 1)[1].mul_(left)
    y.unbind(1)[5].copy_(x[:, 0])
    y.detach()[:, 4].zero_()
    return y, left, cube, turned, before


@case(rows=(4, 4))
def writes_at_a_fixed_size(self: Any, x: Tensor) -> Any:
    return writes_through_views(self, x)


@case(DEFAULT)  # run_decompositions() turns dropout into a copy, and so changes the result.
def views_or_copies(_: Any, x: Tensor) -> Any:
    y = x + 1
    y.reshape(-1).add_(1)
    y.contiguous().mul_(2)
    y.float().sub_(3)
    nn.functional.dropout(y, training=False).add_(0.5)
    cube = y.view(-1, 2, 3).transpose(1, 2)
    copies = [cube.reshape(-1, 6), cube.contiguous(), y.clone(), y.double()]
    return y, [copy.mul_(-5) for copy in copies]


@case()
def changes_of_shape_in_place(_: Any, x: Tensor) -> Any:
    y = x + 1
    row = y[0]
    y.unsqueeze_(0).transpose_(1, 2)
    y[0, 2] = 5
    return y, row


@case()
def scatters(_: Any, x: Tensor) -> Any:
    cube = x.view(-1, 2, 3)
    return (
        x.slice_scatter(-x[:, :2], 1, 1, 5, 2),
        x.slice_scatter(-x[:, :2], 1, 3, 5),
        x.select_scatter(x[:, 0], 1, -1),
        cube.diagonal_scatter(x[:, :2], 1, 1, 2),
    )


@case(total=lambda: torch.ones(6), calls=lambda: torch.zeros((), dtype=torch.int64))
def buffers(self: Any, x: Tensor) -> Any:
    self.calls += 1
    self.total[:3].add_(x.sum(0)[:3])
    return x + self.total / self.calls


@case(a=lambda: nn.Linear(6, 6), b=lambda: nn.Linear(6, 6))
def cond(self: Any, x: Tensor) -> Any:
    return torch.cond(
        x.sum() > 0, lambda x: (self.a(x), x + 1), lambda x: (self.b(x).relu(), x * 2), (x,)
    )


@case()
def cond_on_size(_: Any, x: Tensor) -> Any:
    return torch.cond(x.shape[0] > 3, lambda x: x.sin(), lambda x: x.cos(), (x,))


@case()
def while_loop(_: Any, x: Tensor) -> Any:
    return torch.while_loop(
        lambda n, y: y.abs().sum() < 200, lambda n, y: (n + 1, y * 2 + x), (torch.tensor(0), x + 1)
    )


@case()
def wrappers(_: Any, x: Tensor) -> Any:
    y = x + 1
    with torch.no_grad():
        y.mul_(2)
        z = y.sin()
    with torch.autocast("cpu", enabled=False):
        return y @ z.T, y


@case()
def size_arithmetic(_: Any, x: Tensor) -> Any:
    rows = x.shape[0]
    part = x.reshape(rows * 3, 2)[: (rows * 3 + 1) // 2]
    return part * rows**-0.5, x / rows + rows % 3, x * torch.sym_max(rows, 3), rows * 2


@case()
def sizes_from_data(_: Any, x: Tensor) -> Any:
    count = (x[0] > -9).sum().item()
    torch._check(count >= 1)
    torch._check(count <= 6)
    return x[:, :count], x * x.max().item()


def tied_layers() -> nn.Module:
    layers = nn.Sequential(nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(6, 3), nn.Linear(3, 2))
    layers[1].weight = layers[0].weight
    layers[2].weight = nn.Parameter(layers[0].weight.detach()[2:5])
    layers[3].weight = nn.Parameter(torch.randn(5, 7).T[1:5:2, 2:])
    return layers


@case(layers=tied_layers)
def tied_and_strided(self: Any, x: Tensor) -> Any:
    return self.layers(x) + torch.tensor([1.0, 2.0])


@case(a=lambda: nn.Linear(6, 5).half(), b=lambda: nn.Linear(5, 4).bfloat16())
def narrow_weights(self: Any, x: Tensor) -> Any:
    return x @ self.a.weight.float().T @ self.b.weight.float().T + self.b.bias


class Nested(nn.Module):
    def forward(self, pair: Pair, extra: list[Any], *, gain: Tensor, count: int) -> Any:
        total = pair.low[1:] + pair.high + extra[0]["a"][::2] * gain
        return {"sum": total, "parts": [pair.low * count, Pair(gain + 1, extra[2] * 2)], "no": None}


def nested() -> Program:
    def call(n: int) -> Inputs:
        return {
            "pair": Pair(torch.randn(n + 1), torch.randn(n)),
            "extra": [{"a": torch.randn(2 * n)}, None, torch.randn(2)],
            "gain": torch.randn(()),
            "count": n + 3,
        }

    n = Dim("n", min=3, max=9)
    sizes = {
        "pair": Pair({0: n + 1}, {0: n}),
        "extra": [{"a": {0: 2 * n}}, None, None],
        "gain": None,
        "count": Dim.DYNAMIC,
    }
    return Program(Nested(), [call(4), call(3), call(9)], sizes, positional=2)


SMALL["nested"] = (nested, BOTH)


class Guarded(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x + 1 if x.shape[0] % 3 == 1 else x - 1


SMALL["guarded"] = (
    lambda: Program(Guarded(), [{"x": torch.randn(n)} for n in (4, 7)], {"x": {0: AUTO}}),
    DEFAULT,
)
