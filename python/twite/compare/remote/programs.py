"""The peers' own benchmark programs: how each is called, and what it prints."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from ..results import Cell, Reason

NUMBER = r"(\d+(?:\.\d*)?(?:e[-+]?\d+)?)"  # What "#" stands for in a pattern.


@dataclass(frozen=True)
class Call:
    cell: Cell
    model: str
    inputs: dict[str, NDArray[Any]]
    files: list[str]  # The inputs', in that order.
    runs: int

    @property
    def half(self) -> bool:
        return self.cell.precision == "f16"

    def shapes(self, pick: slice = slice(None)) -> list[str]:
        return [",".join(map(str, array.shape[pick])) for array in self.inputs.values()]


@dataclass(frozen=True)
class Program:
    name: str
    backends: tuple[str, ...]
    arguments: Callable[[Call], list[str]]
    # Each figure's pattern, of which the last match counts, and the factor to ms or to bytes. The
    # time is `median`, or else `mean`, or else `total` over the runs. "us" may stand for "ms".
    figures: Mapping[str, tuple[str, float]]
    failures: Mapping[str, Reason] = field(default_factory=dict)  # Patterns. The first holds.
    takes: Literal["raw", "onnx", "shapes"] = "shapes"
    # The file of raw outputs, with {} for the index if each has its own. None if it writes none.
    writes: str | None = None
    always_half: bool = False  # It computes in float16 wherever the processor can.
    note: str = ""


def _litert(call: Call) -> list[str]:
    half, backend = str(call.half).lower(), call.cell.backend
    arguments = [f"--graph={call.model}", f"--num_threads={call.cell.threads}"]
    arguments += [f"--num_runs={call.runs}", "--min_secs=0", "--warmup_min_secs=0.25"]
    arguments += {
        "cpu": ["--use_xnnpack=true"] + ["--xnnpack_force_fp16=true"] * call.half,
        "gpu": ["--use_gpu=true", f"--gpu_precision_loss_allowed={half}"],
        "nnapi": ["--use_nnapi=true", f"--nnapi_allow_fp16={half}"],
    }[backend]
    if call.inputs:
        # It goes by their order. Their own names might hold its separators.
        names = [f"input{index}" for index in range(len(call.inputs))]
        values = [f"{name}:{file}" for name, file in zip(names, call.files, strict=True)]
        arguments += [f"--input_layer={','.join(names)}", "--output_filepath=output.bin"]
        arguments += [f"--input_layer_shape={':'.join(call.shapes())}"]
        arguments += [f"--input_layer_value_files={','.join(values)}"]
    return arguments


def _onnxruntime(call: Call) -> list[str]:
    arguments = ["-m", "times", "-r", str(call.runs), "-x", str(call.cell.threads), "-o", "99"]
    if call.cell.backend == "nnapi":
        flags = ["NNAPI_FLAG_CPU_DISABLED"] + ["NNAPI_FLAG_USE_FP16"] * call.half
        arguments += ["-e", "nnapi", "-i", " ".join(flags)]
    return [*arguments, "-s", *["-I"] * (not call.inputs), call.model]


def _executorch(call: Call) -> list[str]:
    arguments = [f"--model_path={call.model}", f"--num_executions={call.runs}"]
    arguments += [f"--cpu_threads={call.cell.threads}"]
    if call.inputs:
        arguments += [f"--inputs={','.join(call.files)}", "--output_file=output"]
    return arguments


def _ncnn(call: Call) -> list[str]:
    big_cores, no_rest, gpu = "2", "0", "0" if call.cell.backend == "gpu" else "-1"
    # Its sizes go from the last axis to the first, without the batch.
    shapes = ",".join(f"[{shape}]" for shape in call.shapes(slice(None, 0, -1)))
    counts = [str(call.runs), str(call.cell.threads)]
    return [*counts, big_cores, gpu, no_rest, f"param={call.model}", f"shape={shapes}"]


def _mnn(call: Call) -> list[str]:
    # For OpenCL, the number of threads is a tuning mode, and 4 is its default.
    forward, threads = (3, 4) if call.cell.backend == "gpu" else (0, call.cell.threads)
    warmup, precision = min(math.ceil(call.runs / 4), 10), 2 if call.half else 1
    folder = call.model.rpartition("/")[0]
    return [folder, *map(str, (call.runs, warmup, forward, threads, precision))]


def _openvino(call: Call) -> list[str]:
    arguments = ["-m", call.model, "-d", call.cell.backend.upper(), "-niter", str(call.runs)]
    # One stream is what the latency hint gives, but a hint excludes a number of threads.
    arguments += ["-hint", "none", "-api", "sync", "-nstreams", "1"]
    arguments += ["-infer_precision", "f16" if call.half else "f32"]
    if call.cell.backend == "cpu":
        arguments += ["-nthreads", str(call.cell.threads)]
    names = call.inputs if len(call.inputs) > 1 else [""]
    shapes = [f"{name}[{shape}]" for name, shape in zip(names, call.shapes(), strict=False)]
    return arguments + ["-shape", ",".join(shapes)] * bool(shapes)


PROGRAMS = {
    "litert": Program(
        "benchmark_model",
        ("cpu", "gpu", "nnapi"),
        _litert,
        {
            "median": (r"count=\d+ first=.* median=#", 1e-3),
            "mean": (r"Inference \(avg\): #", 1e-3),
            "min": (r"count=\d+ first=.* min=#", 1e-3),
            "load": ("Init: #", 1e-3),
            "first": ("First inference: #", 1e-3),
            "peak": ("overall=#", 2**20),
        },
        {
            "Failed to apply .* delegate|acceleration is unsupported": Reason.NO_PROCESSOR,
            "Though (GPU|NNAPI) delegate is explicitly applied": Reason.NO_PROCESSOR,
            "Unconsumed cmdline flags: .*(gpu|nnapi|fp16)": Reason.NO_PROCESSOR,
            "unresolved custom op|Didn't find op|Select TensorFlow op": Reason.UNSUPPORTED,
        },
        takes="raw",
        writes="output.bin",
    ),
    "onnxruntime": Program(
        "onnxruntime_perf_test",
        ("cpu", "nnapi"),
        _onnxruntime,
        {
            "median": ("P50 Latency: # s", 1e3),
            "min": ("Min Latency: # s", 1e3),
            "p90": ("P90 Latency: # s", 1e3),
            "p99": ("P99 Latency: # s", 1e3),
            "load": ("Session creation time cost: # s", 1e3),
            "first": ("First inference time cost: # ms", 1),
            "peak": ("Peak working set size: # bytes", 1),
        },
        {
            "is not supported in this build": Reason.NO_PROCESSOR,
            "Could not find an implementation|not a registered function": Reason.UNSUPPORTED,
        },
        takes="onnx",
        note="its memory is the whole program's",
    ),
    "executorch": Program(
        "executor_runner",
        ("cpu",),
        _executorch,
        {"total": (r"executed successfully \d+ time\(s\) in # ms", 1)},
        {"Missing operator|Backend .* is not registered": Reason.UNSUPPORTED},
        takes="raw",
        writes="output-{}.bin",
        note="it does not warm up",
    ),
    "ncnn": Program(
        "benchncnn",
        ("cpu", "gpu"),
        _ncnn,
        {"mean": ("avg = +#", 1), "min": ("min = +#", 1)},
        {
            "vkCreateInstance failed|no vulkan device|failed to load vulkan": Reason.NO_PROCESSOR,
            "layer .* not exists or registered": Reason.UNSUPPORTED,
        },
        always_half=True,
        note="it runs with weights of zero",
    ),
    "mnn": Program(
        "benchmark.out",
        ("cpu", "gpu"),
        _mnn,
        {"mean": ("avg = +# ms", 1), "min": ("min = +# ms", 1)},
        {"Can't Find type=": Reason.NO_PROCESSOR, "Don't support type": Reason.UNSUPPORTED},
    ),
    "openvino": Program(
        "benchmark_app",
        ("cpu", "gpu"),
        _openvino,
        {
            "median": ("Median: +# [mu]s", 1),
            "min": ("Min: +# [mu]s", 1),
            "load": ("Compile model took # ms", 1),
            "first": ("First inference took # [mu]s", 1),
        },
        {
            "name is not registered|no supported devices": Reason.NO_PROCESSOR,
            "No conversion rule|Unsupported operation": Reason.UNSUPPORTED,
        },
        note="its load time leaves out reading the file",
    ),
}
