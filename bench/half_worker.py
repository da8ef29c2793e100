"""One model at one precision on one thread, for `bench.half`.

Usage: python -m bench.half_worker RUNTIME MODEL PRECISION CLOCK
"""

import importlib
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from bench.worker import make_inputs, serve

TOKENS = 128


def load_twite(twite: Any, path: str, precision: str) -> Callable[[], object]:
    model = twite.load(path, threads=1, precision=precision, strict=True)
    inputs = make_inputs(model.inputs, TOKENS)
    return lambda: model.run(inputs)


def load_openvino(ov: Any, path: str, precision: str) -> Callable[[], object]:
    core = ov.Core()
    model = core.read_model(path)
    specs = [
        SimpleNamespace(
            name=port.any_name,
            shape=[size.get_length() if size.is_static else 1 for size in port.partial_shape],
        )
        for port in model.inputs
    ]
    inputs = make_inputs(specs, TOKENS)
    model.reshape({name: ov.PartialShape(x.shape) for name, x in inputs.items()})
    config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision}
    request = core.compile_model(model, "CPU", config).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)


class Subject:
    def __init__(self, runtime: str, path: str, precision: str, clock: str) -> None:
        load = {"twite": load_twite, "openvino": load_openvino}[runtime]
        self.run = load(importlib.import_module(runtime), path, precision)
        self.clock = getattr(time, clock)

    def time_one(self) -> float:
        start = self.clock()
        self.run()
        return float(self.clock() - start)

    def times(self) -> list[float]:
        """Of three runs, after one that fills the caches."""
        return [self.time_one() for _ in range(4)][1:]


if __name__ == "__main__":
    serve(Subject(*sys.argv[1:]))
