"""Exports modules with torch.export, and records what PyTorch answers.

A program becomes <name>.default.pt2, maybe <name>.core.pt2, and <name>.calls: a pickled list of
(inputs, outputs), nested as the module has them, with NumPy arrays in place of tensors.
"""

import copy
import json
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

Inputs = dict[str, Any]


@dataclass(frozen=True)
class Program:
    """The first of the `calls`, which go by keyword, is also the example for the export."""

    module: nn.Module
    calls: list[Inputs]
    sizes: Any = None  # torch.export's dynamic_shapes.
    positional: int = 1  # How many of the example's arguments are passed by position.
    notes: Callable[[], Any] | None = None  # Makes what a test needs beyond the calls.


Group = dict[str, tuple[Callable[[], Program], tuple[str, ...]]]

DEFAULT = ("default",)
BOTH = ("default", "core")


def to_numpy(tree: Any) -> Any:
    def convert(tensor: torch.Tensor) -> Any:
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()

    return pytree.tree_map_only(torch.Tensor, convert, tree)


def write(name: str, program: Program, dialects: tuple[str, ...], folder: Path) -> None:
    example = list(copy.deepcopy(program.calls[0]).items())
    exported = torch.export.export(
        program.module.eval(),
        tuple(value for _, value in example[: program.positional]),
        dict(example[program.positional :]),
        dynamic_shapes=program.sizes,
    )
    exported.example_inputs = None
    for dialect in dialects:
        saved = exported.run_decompositions() if dialect == "core" else exported
        torch.export.save(saved, folder / f"{name}.{dialect}.pt2")
    with torch.no_grad():
        calls = [(to_numpy(call), to_numpy(program.module(**call))) for call in program.calls]
        if program.notes:
            (folder / f"{name}.notes").write_bytes(pickle.dumps(to_numpy(program.notes())))
    (folder / f"{name}.calls").write_bytes(pickle.dumps(calls))  # Last: it marks the rest as whole.


def export_group(group: Group, folder: Path) -> None:
    for name, (build, dialects) in group.items():
        if not (folder / f"{name}.calls").exists():
            start = time.monotonic()
            torch.manual_seed(0)
            write(name, build(), dialects, folder)
            print(f"exported {name} in {time.monotonic() - start:.0f} s", flush=True)
    files = [f"{name}.{dialect}.pt2" for name, (_, every) in group.items() for dialect in every]
    (folder / "index.json").write_text(json.dumps(files))
