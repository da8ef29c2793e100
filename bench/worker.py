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

CACHE = "past_key_values."

Loaded = tuple[Any, Any, Callable[[Any], object]]  # The model, its inputs' specs, and its `run`.


def load_twite(twite: Any, path: str, threads: int) -> Loaded:
    model = twite.load(path, threads=threads)
    return model, model.inputs, model.run


def load_onnxruntime(ort: Any, path: str, threads: int) -> Loaded:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session, session.get_inputs(), lambda inputs: session.run(None, inputs)


LOADERS = {"twite": load_twite, "onnxruntime": load_onnxruntime}


def memory_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)[0])


def noise(spec: Any, rng: np.random.Generator) -> Any:
    return rng.standard_normal([1 if isinstance(s, str) else s for s in spec.shape], np.float32)


def make_inputs(specs: Any, tokens: int = 1, past: int = 0) -> dict[str, Any]:
    """An image, or `tokens` tokens that follow `past` others. A cache is left empty."""
    rng = np.random.default_rng(past)
    text = {
        "input_ids": rng.integers(1000, 20_000, (1, tokens)),
        "attention_mask": np.ones((1, past + tokens), np.int64),
        "token_type_ids": np.zeros((1, tokens), np.int64),
        "position_ids": np.arange(past, past + tokens)[None],
    }

    def make(spec: Any) -> Any:
        if spec.name.startswith(CACHE):
            return np.zeros((1, spec.shape[1], 0, spec.shape[3]), np.float32)
        return text[spec.name] if spec.name in text else noise(spec, rng)

    return {spec.name: make(spec) for spec in specs}


class Subject:
    """A model that has been loaded and run once."""

    def __init__(self, runtime: str, path: str, threads: int) -> None:
        module = importlib.import_module(runtime)
        resident = memory_bytes("VmRSS")
        self.model, self.specs, self.run = LOADERS[runtime](module, path, threads)
        self.inputs = make_inputs(self.specs)
        self.time_one()
        self.resident_before = resident

    def time_one(self) -> float:
        start = time.perf_counter()
        self.run(self.inputs)
        return time.perf_counter() - start

    def times(self, seconds: float) -> list[float]:
        """The times of runs that fill `seconds`, after one that wakes the threads and caches."""
        self.time_one()
        end = time.perf_counter() + seconds
        times = [self.time_one()]
        while time.perf_counter() < end:
            times.append(self.time_one())
        return times

    def use_tokens(self, tokens: int) -> None:
        self.inputs = make_inputs(self.specs, tokens)

    def new_and_repeated(self, tokens: int, before: int) -> list[float]:
        """The times of two runs of `tokens` tokens, which follow one of another length."""
        self.use_tokens(before)
        self.time_one()
        self.use_tokens(tokens)
        return [self.time_one(), self.time_one()]

    def decode(self, prompt: int, steps: int) -> list[float]:
        """The time of each step after the prompt's. Without a state, the cache is handed back."""
        state = self.model.new_state() if hasattr(self.model, "new_state") else None
        cache = {k: v for k, v in make_inputs(self.specs).items() if k.startswith(CACHE)}
        others = [spec for spec in self.specs if spec.name not in cache]
        times = []
        for tokens, past in [(prompt, 0), *((1, prompt + step) for step in range(steps))]:
            inputs = make_inputs(others, tokens, past)
            start = time.perf_counter()
            if state is None:
                cache = dict(zip(cache, self.model.run(None, inputs | cache)[1:], strict=True))
            else:
                self.model.run(inputs, state=state)
            times.append(time.perf_counter() - start)
        return times[1:]

    def peak_bytes(self) -> int:
        """The most resident memory so far, above that of the process before it loaded."""
        return memory_bytes("VmHWM") - self.resident_before

    def profile(self, repeats: int) -> dict[str, Any]:
        return best_of([self.model.profile(self.inputs) for _ in range(repeats)])


def best_of(reports: list[Any]) -> dict[str, Any]:
    """Twite's report, with each step's best time."""
    steps = [
        {key: getattr(same[0], key) for key in ("name", "kernel", "output", "multiply_adds")}
        | {"seconds": min(step.seconds for step in same)}
        for same in zip(*(report.steps for report in reports), strict=True)
    ]
    sizes = ("weight_bytes", "arena_bytes", "peak_live_bytes")
    return {"steps": steps} | {key: getattr(reports[0], key) for key in sizes}


def serve(subject: object) -> None:
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(subject, method)(*arguments)), flush=True)


if __name__ == "__main__":
    serve(Subject(sys.argv[1], sys.argv[2], int(sys.argv[3])))
