"""The layers of torch.nn and the common tensor methods, many to a program, since exports are slow.

A line of `sweep_cases` is a tuple of expressions. In it, `nn.Layer(...) @ x` applies a layer with
random weights, and the inputs are:

    x, y  floats [3, 4, 6]        p  the same, between 0 and 1     q  with NaN and infinities
    n     small integers          m  bools                         k  indices below 4
    i     [2, 0, 2]               line, image, volume  batches with 4 channels
"""

import ast
from typing import Any

import torch
from torch import nn
from torch.ao.quantization.fx import _decomposed  # noqa: F401  It defines quantized_decomposed.
from torch.utils import _pytree as pytree

from zoo import sweep_cases
from zoo.programs import BOTH, Group, Inputs, Program

NAMES = {"torch": torch, "nn": nn, "F": nn.functional, "aten": torch.ops.aten, "every": [True] * 3}
NAMES |= {"Q": torch.ops.quantized_decomposed, "i8": torch.int8, "u8": torch.uint8}


def evaluate(expression: ast.expr, names: dict[str, Any]) -> Any:
    return eval(ast.unparse(expression), NAMES | names)


def split(case: ast.expr) -> tuple[ast.expr | None, ast.expr]:
    """The layer, if there is one, and what is left to evaluate."""
    if isinstance(case, ast.BinOp) and ast.unparse(case).startswith("nn."):
        return case.left, case.right
    return None, case.value if isinstance(case, ast.Starred) else case


class Sweep(nn.Module):
    def __init__(self, lines: str) -> None:
        super().__init__()
        items = lines.strip().replace(",\n", ",").replace("\n", ",")
        listed = ast.parse(f"[{items}]", mode="eval").body
        assert isinstance(listed, ast.List)
        self.titles = {f"case{i}": ast.unparse(case) for i, case in enumerate(listed.elts)}
        self.cases = dict(zip(self.titles, map(split, listed.elts), strict=True))
        self.layers = nn.ModuleDict(
            {key: evaluate(layer, {}) for key, (layer, _) in self.cases.items() if layer}
        )
        for tensor in self.state_dict().values():
            if tensor.dim() == 1:  # Or scales would be 1, and shifts 0.
                tensor.uniform_(0.5, 1.5)

    def forward(self, inputs: Inputs) -> dict[str, list[torch.Tensor]]:
        results = {}
        for key, (layer, rest) in self.cases.items():
            value = evaluate(rest, inputs)
            if layer:
                value = self.layers[key](*pytree.tree_leaves(value))
            results[key] = pytree.tree_leaves(value)
        return results


def tensors() -> Inputs:
    shape = (3, 4, 6)
    odd = torch.randn(shape)
    odd[0, 0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    return {
        "x": torch.randn(shape),
        "y": torch.randn(shape),
        "p": torch.rand(shape) * 0.9 + 0.05,
        "q": odd,
        "n": torch.randint(-4, 5, shape),
        "m": torch.rand(shape) < 0.5,
        "k": torch.randint(4, shape),
        "i": torch.tensor([2, 0, 2]),
        "volume": torch.randn(2, 4, 3, 4, 5),
    } | images(2, 10, 9)


def images(batch: int, height: int, width: int) -> Inputs:
    return {"image": torch.randn(batch, 4, height, width), "line": torch.randn(batch, 4, width)}


def fixed(lines: str) -> Program:
    sweep = Sweep(lines)
    return Program(sweep, [{"inputs": tensors()} for _ in range(2)], notes=lambda: sweep.titles)


def changing(lines: str) -> Program:
    sweep = Sweep(lines)
    free = torch.export.Dim.DYNAMIC
    sizes = {"inputs": {"image": {0: free, 2: free, 3: free}, "line": {0: free, 2: free}}}
    calls = [{"inputs": images(*size)} for size in [(2, 10, 9), (3, 17, 12), (1, 8, 23)]]
    return Program(sweep, calls, sizes, notes=lambda: sweep.titles)


SWEEP: Group = {
    "elementwise": (lambda: fixed(sweep_cases.ELEMENTWISE), BOTH),
    "reductions": (lambda: fixed(sweep_cases.REDUCTIONS), BOTH),
    "places": (lambda: fixed(sweep_cases.PLACES), BOTH),
    "losses": (lambda: fixed(sweep_cases.LOSSES), BOTH),
    "images": (lambda: changing(sweep_cases.IMAGES), BOTH),
    "layers": (lambda: fixed(sweep_cases.LAYERS), BOTH),
    "gradients": (lambda: fixed(sweep_cases.GRADIENTS), BOTH),
    "quantized": (lambda: fixed(sweep_cases.QUANTIZED), BOTH),
    "rare": (lambda: fixed(sweep_cases.RARE), BOTH),
}
