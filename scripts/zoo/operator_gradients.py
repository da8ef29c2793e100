"""PyTorch's gradients for each case of `sweep_cases`, and the files to compare them with.

Each case has its own copy of the float inputs, as parameters named `<case>_<input>`. The output is
one number: a sum of all finite results, with uneven weights. A family of cases becomes
<family>.default.pt2 and <family>.core.pt2, and each case that PyTorch can write as ONNX becomes
<family>.<case>.onnx. <family>.gradients is a pickle of the titles, the other inputs, and for each
of `DRAWS` the parameters and their gradients.
"""

import ast
import json
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from zoo import sweep_cases
from zoo.programs import Inputs, to_numpy
from zoo.sweep_programs import Sweep, evaluate, tensors

FAMILIES = {
    "elementwise": sweep_cases.ELEMENTWISE,
    "reductions": sweep_cases.REDUCTIONS,
    "places": sweep_cases.PLACES,
    "losses": sweep_cases.LOSSES,
    "images": sweep_cases.IMAGES,
    "layers": sweep_cases.LAYERS,
    "gradients": sweep_cases.GRADIENTS,
    "rare": sweep_cases.RARE,
    "backwards": sweep_cases.BACKWARDS,
}

# What becomes of the inputs. The small ones are in the domain of acos, and the rounded ones have
# zeros and ties, and lie on kinks.
DRAWS: dict[str, Callable[[Tensor], Tensor]] = {
    "plain": lambda x: x,
    "small": lambda x: x.tanh() * 0.9,
    "rounded": lambda x: (x * 2).round() / 2 + 0.0,
}

Gradients = dict[str, Tensor]


class Cases(nn.Module):
    """Some of a sweep's cases. Their layers are the sweep's own."""

    def __init__(self, sweep: Sweep, keys: list[str], floats: Inputs) -> None:
        super().__init__()
        self.cases = {key: sweep.cases[key] for key in keys}
        self.reads: dict[str, list[str]] = {}
        for key, (layer, rest) in self.cases.items():
            names = {node.id for node in ast.walk(rest) if isinstance(node, ast.Name)}
            self.reads[key] = sorted(names & floats.keys())
            for name in self.reads[key]:
                self.register_parameter(f"{key}_{name}", nn.Parameter(floats[name].clone()))
            if layer:
                self.add_module(f"{key}_layer", sweep.layers[key])
        self.eval()

    def forward(
        self, n: Tensor, m: Tensor, k: Tensor, i: Tensor, zero: Tensor | None = None
    ) -> Tensor:
        results = []
        for key, (layer, rest) in self.cases.items():
            own = {name: getattr(self, f"{key}_{name}") for name in self.reads[key]}
            if zero is not None:
                own = {name: x + zero for name, x in own.items()}
            value = evaluate(rest, {"n": n, "m": m, "k": k, "i": i} | own)
            if layer:
                value = getattr(self, f"{key}_layer")(*pytree.tree_leaves(value))
            floats = [y for y in pytree.tree_leaves(value) if y.is_floating_point()]
            row = torch.cat([y.flatten().float() for y in floats])
            results.append(row * (torch.arange(row.shape[0]) * 2.5).cos())
        joined = torch.cat(results)
        return torch.where(joined.abs() < torch.inf, joined, 0.0).sum()

    def gradients(self, others: Inputs) -> Gradients:
        names, parameters = zip(*self.named_parameters(), strict=True)
        found = torch.autograd.grad(self(**others), parameters, materialize_grads=True)
        return dict(zip(names, found, strict=True))


def repeatable_gradients(case: Cases, others: Inputs) -> Gradients:
    """Nothing for a case that has no gradient in PyTorch, or one that depends on chance."""
    try:
        first, second = case.gradients(others), case.gradients(others)
    except (RuntimeError, ValueError):
        return {}
    same = all(first[name].nan_to_num().equal(second[name].nan_to_num()) for name in first)
    return first if same and any(each.any() for each in first.values()) else {}


def write_onnx(case: Cases, others: Inputs, path: Path) -> bool:
    """With the older exporter, which takes milliseconds. Folding would rename the parameters.

    In ONNX, a weight is a constant that meets data, so an input of zero is added to each.
    """
    others = others | {"zero": torch.zeros(())}
    try:
        with mock.patch.object(torch._C, "_jit_onnx_log"):  # Or each refusal prints its graph.
            torch.onnx.export(
                case,
                tuple(others.values()),
                path,
                input_names=list(others),
                dynamo=False,
                do_constant_folding=False,
            )
    except (RuntimeError, TypeError, AssertionError):
        return False
    return True


def write(family: str, folder: Path) -> None:
    sweep = Sweep(FAMILIES[family])
    inputs = tensors()
    floats = {name: x for name, x in inputs.items() if x.is_floating_point()}
    others = {name: inputs[name] for name in "nmki"}
    draws: dict[str, dict[str, tuple[Tensor, Tensor]]] = {draw: {} for draw in DRAWS}
    kept, in_onnx = [], []
    for key in sweep.cases:
        case = Cases(sweep, [key], floats)
        # A parameter that is not finite cannot be trained.
        if "q" in case.reads[key] or not repeatable_gradients(case, others):
            continue
        kept.append(key)
        for draw, change in DRAWS.items():
            case = Cases(sweep, [key], {name: change(x) for name, x in floats.items()})
            for name, gradient in repeatable_gradients(case, others).items():
                draws[draw][name] = (case.get_parameter(name).detach(), gradient)
        if write_onnx(Cases(sweep, [key], floats), others, folder / f"{family}.{key}.onnx"):
            in_onnx.append(key)

    exported = torch.export.export(Cases(sweep, kept, floats), (), others)
    exported.example_inputs = None
    torch.export.save(exported, folder / f"{family}.default.pt2")
    torch.export.save(exported.run_decompositions(), folder / f"{family}.core.pt2")
    notes = {"titles": sweep.titles, "inputs": others, "draws": draws, "in_onnx": in_onnx}
    (folder / f"{family}.gradients").write_bytes(pickle.dumps(to_numpy(notes)))


def export_all(folder: Path) -> None:
    for family in FAMILIES:
        if not (folder / f"{family}.gradients").exists():
            start = time.monotonic()
            torch.manual_seed(0)
            write(family, folder)
            print(f"exported {family} in {time.monotonic() - start:.0f} s", flush=True)
    (folder / "index.json").write_text(json.dumps(list(FAMILIES)))
