"""The `vulkan` backend beside ncnn's Vulkan path, each on its first choice of device.

As a worker: python -m bench.vulkan RUNTIME MODEL CLOCK.
"""

import importlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.process import ROOT, WorkerError, process
from bench.sections import Settings, alternate, print_head, print_ratio, print_row
from bench.worker import serve

PEER = ROOT / "build/ncnn"
MODELS = ("mobilenet_v2", "squeezenet1_1")
SHAPE = (1, 3, 224, 224)
COLUMNS = ("Model", "Twite, best ms", "ncnn, best ms", "Speed ratio", "Middle half")
# ncnn's options that change its speed in float32. It is measured with the set that is fastest.
NCNN_SETTINGS = [
    {},
    {"use_subgroup_ops": False},
    {"use_winograd_convolution": False},
    {"use_winograd43_convolution": False},
    {"use_sgemm_convolution": False},
]


def load_ncnn(path: str, settings: dict[str, bool]) -> Any:
    ncnn = importlib.import_module("ncnn")
    if ncnn.get_gpu_count() == 0:
        sys.exit("ncnn finds no Vulkan device")
    net = ncnn.Net()
    narrow = {name: False for name in dir(net.opt) if name.startswith(("use_fp16", "use_bf16"))}
    for name, value in (narrow | settings | {"use_vulkan_compute": True}).items():
        setattr(net.opt, name, value)
    net.load_param(f"{path}.param")
    net.load_model(f"{path}.bin")

    def run(x: Any) -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(x[0]))
            return np.array(extractor.extract("out0")[1])

    return run


class Subject:
    """A model on the GPU. A run takes an array in ordinary memory, and gives a new one."""

    def __init__(self, runtime: str, path: str, clock: str) -> None:
        self.clock = getattr(time, clock)
        self.x = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
        if runtime == "twite":
            twite = importlib.import_module("twite")
            self.model = twite.load(path, backend="vulkan", strict=True, driver_timeout=600)
            self.run: Callable[[Any], Any] = lambda x: next(iter(self.model.run(x).values()))
        else:
            sys.path.append(str(PEER))
            self.run = min((load_ncnn(path, each) for each in NCNN_SETTINGS), key=self.best_time)

    def time_of(self, run: Callable[[Any], Any]) -> float:
        start = self.clock()
        run(self.x)
        return float(self.clock() - start)

    def best_time(self, run: Callable[[Any], Any]) -> float:
        return min(self.time_of(run) for _ in range(4))

    def answer(self) -> Any:
        return self.run(self.x).ravel().tolist()

    def times(self) -> list[float]:
        return [self.time_of(self.run) for _ in range(2)]

    def traffic(self) -> list[object]:
        report = self.model.profile(self.x)
        return [
            f"{report.device.name} ({report.device.kind})",
            report.dispatches,
            report.bytes_moved,
        ]


def convert(model: Path, folder: Path) -> Path:
    """Gives the name of ncnn's two files, without their endings."""
    copy = shutil.copy(model, folder / "model.onnx")
    command = [PEER / "pnnx/pnnx", copy, f"inputshape=[{','.join(map(str, SHAPE))}]", "fp16=0"]
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return folder / "model.ncnn"


def measure(name: str, settings: Settings) -> list[object]:
    """Prints the model's row of times, and gives its row of traffic."""
    model = settings.cache / f"models/{name}.torchscript.onnx"
    with ExitStack() as stack:
        converted = convert(model, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        calls = [
            stack.enter_context(
                process(
                    ["bench.vulkan", runtime, str(path), settings.clock],
                    f"{runtime} failed on {name}",
                    "answer",
                )
            )
            for runtime, path in (("twite", model), ("ncnn", converted))
        ]
        ours, theirs = (np.array(call("answer")) for call in calls)
        if not np.abs(ours - theirs).max() <= 1e-3 * np.abs(theirs).max():
            raise WorkerError(f"Twite and ncnn disagree on {name}")
        print_ratio(name, *alternate([partial(call, "times") for call in calls], settings.rounds))
        return [name, *calls[0]("traffic")]


def vulkan(settings: Settings) -> None:
    if not PEER.exists():
        raise WorkerError(f"{PEER} is missing; `make bench` installs it")
    print_head("One run through Vulkan", *COLUMNS)
    rows = [measure(name, settings) for name in MODELS]
    print_head("What that run asks of the device", "Model", "Device", "Dispatches", "Bytes moved")
    for row in rows:
        print_row(row)


SECTIONS = {"vulkan": vulkan}

if __name__ == "__main__":
    serve(Subject(*sys.argv[1:]))
