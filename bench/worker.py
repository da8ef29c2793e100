"""Holds one model in one runtime, in a process of its own.

Usage: python -m bench.worker RUNTIME MODEL THREADS. It answers each line of its input, a JSON list
of a method of `Subject` and its arguments, with a line of JSON.
"""

import importlib
import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Loaded = tuple[Any, Any, Callable[[Any], object]]  # The model, its input's spec, and its `run`.


def load_twite(twite: Any, path: str, threads: int) -> Loaded:
    model = twite.load(path, threads=threads)
    return model, model.inputs[0], model.run


def load_onnxruntime(ort: Any, path: str, threads: int) -> Loaded:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session, session.get_inputs()[0], lambda inputs: session.run(None, inputs)


LOADERS = {"twite": load_twite, "onnxruntime": load_onnxruntime}


def memory_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)[0])


class Subject:
    """A model that has been loaded and run once, and what that cost."""

    def __init__(self, runtime: str, path: str, threads: int) -> None:
        module = importlib.import_module(runtime)
        rng = np.random.default_rng(0)
        resident = memory_bytes("VmRSS")
        start = time.perf_counter()
        self.model, spec, self.run = LOADERS[runtime](module, path, threads)
        loading = time.perf_counter() - start
        self.inputs = {spec.name: rng.standard_normal(spec.shape, np.float32)}
        self.start_seconds = loading + self.time_one()
        self.resident_before = resident

    def time_one(self) -> float:
        start = time.perf_counter()
        self.run(self.inputs)
        return time.perf_counter() - start

    def start_time(self) -> float:
        """Seconds for the load and the first run."""
        return self.start_seconds

    def times(self, seconds: float) -> list[float]:
        """The times of runs that fill `seconds`, after one that wakes the threads and caches."""
        self.time_one()
        times = [self.time_one()]
        while sum(times) < seconds:
            times.append(self.time_one())
        return times

    def peak_bytes(self) -> int:
        """The most resident memory so far, above that of the process before it loaded."""
        return memory_bytes("VmHWM") - self.resident_before

    def profile(self, repeats: int) -> dict[str, Any]:
        """Twite's report, with each step's best time."""
        reports = [self.model.profile(self.inputs) for _ in range(repeats)]
        steps = [
            {key: getattr(same[0], key) for key in ("name", "kernel", "output", "multiply_adds")}
            | {"seconds": min(step.seconds for step in same)}
            for same in zip(*(report.steps for report in reports), strict=True)
        ]
        sizes = ("weight_bytes", "arena_bytes", "peak_live_bytes")
        return {"steps": steps} | {key: getattr(reports[0], key) for key in sizes}


def main() -> None:
    runtime, path, threads = sys.argv[1:]
    subject = Subject(runtime, path, int(threads))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(subject, method)(*arguments)), flush=True)


if __name__ == "__main__":
    main()
