"""Exports test models to $TWITE_CACHE/<group>/<name>.<exporter>.onnx, skipping those it finds.

Each group's index.json maps its files to the input shapes that they should be tested at. The
groups of .pt2 files are described in `programs`, and those for training in their own modules.
"""

import argparse
import json
import tempfile
import time
import warnings
from pathlib import Path

import torch
from torch import nn
from twite.compare.suite import weights

from zoo import CACHE, network_gradients, operator_gradients, training_runs
from zoo.catalog import GROUPS, Entry, Shape
from zoo.large_programs import LARGE
from zoo.programs import export_group
from zoo.small_programs import SMALL
from zoo.sweep_programs import SWEEP

PROGRAMS = {"small_programs": SMALL, "large_programs": LARGE, "sweep_programs": SWEEP}
TRAINING = {
    "operator_gradients": operator_gradients.export_all,
    "network_gradients": network_gradients.export_all,
    "training_runs": training_runs.export_all,
}


def dynamic_axes(entry: Entry) -> dict[int, str]:
    rank = len(entry.shapes[0])
    names = ["batch", "channels", *["frames", "height", "width"][5 - rank :]]
    sizes = zip(*entry.shapes, strict=True)
    return {axis: names[axis] for axis, seen in enumerate(sizes) if len(set(seen)) > 1}


def export(model: nn.Module, entry: Entry, exporter: str, path: Path) -> None:
    axes = dynamic_axes(entry)
    options: dict[str, object]
    if exporter == "dynamo":
        sizes = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        options = {"dynamo": True, "dynamic_shapes": (sizes,) if axes else None}
    else:
        options = {"dynamo": False, "dynamic_axes": {"input": axes}}
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        torch.onnx.export(
            model,
            (torch.randn(entry.shapes[0]),),
            Path(folder, path.name),
            input_names=["input"],
            opset_version=entry.opset,
            verbose=False,
            **options,
        )
        # The model moves after its external weights, so that a file which exists is whole.
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
            file.replace(path.parent / file.name)


def export_missing(name: str, entry: Entry, folder: Path) -> None:
    paths = {exporter: folder / f"{name}.{exporter}.onnx" for exporter in entry.exporters}
    missing = {exporter: path for exporter, path in paths.items() if not path.exists()}
    if not missing:
        return
    torch.manual_seed(0)
    model = entry.build()
    weights.randomize(model, entry.damped)
    weights.calibrate(model, entry.shapes[0])
    for exporter, path in missing.items():
        start = time.monotonic()
        export(model, entry, exporter, path)
        print(f"exported {path.name} in {time.monotonic() - start:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m zoo", description=__doc__)
    parser.add_argument("groups", nargs="+", choices=[*GROUPS, *PROGRAMS, *TRAINING])
    warnings.simplefilter("ignore")  # The exporters' own deprecation and tracing notices.
    for group in parser.parse_args().groups:
        folder = CACHE / group
        folder.mkdir(parents=True, exist_ok=True)
        if group in TRAINING:
            TRAINING[group](folder)
            continue
        if group in PROGRAMS:
            export_group(PROGRAMS[group], folder)
            continue
        index: dict[str, tuple[Shape, ...]] = {}
        for name, entry in GROUPS[group].items():
            export_missing(name, entry, folder)
            index |= {f"{name}.{exporter}.onnx": entry.shapes for exporter in entry.exporters}
        (folder / "index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
