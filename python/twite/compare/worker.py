"""Holds one model in one runtime, and times it. It runs in a child, through launch.py."""

import gc
import importlib
import re
import runpy
import time
from pathlib import Path
from typing import Any

import numpy as np

from . import arrays, memory
from .adapters import Run, Setup
from .results import CellError, Reason

INPUTS, OUTPUTS = "inputs.npz", "outputs.npz"
WARM_SHARE = 0.2  # Of a turn: others' turns have emptied the caches, and the threads were stopped.
UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (support|implemented)|not_?implemented|unresolved custom op"
    r"|no (op registered|conversion rule)|not a registered|didn't find op",
    re.IGNORECASE,
)

_run: Run
_inputs: arrays.Named
_memory_before: int | None


def _save(outputs: Any) -> None:
    arrays.save(OUTPUTS, [{str(i): np.asarray(output) for i, output in enumerate(outputs)}])


def start(adapter: str, path: str, backend: str, precision: str, threads: int) -> dict[str, Any]:
    """Loads the model and runs it once. The runtime's import counts in neither time nor memory."""
    global _run, _inputs, _memory_before
    if adapter.endswith(".py"):
        module = runpy.run_path(adapter)
    else:
        module = vars(importlib.import_module(f".adapters.{adapter}", __package__))
    (_inputs,) = arrays.load(INPUTS)
    setup = Setup(Path(path), backend, precision, threads, _inputs)
    gc.collect()
    gc.freeze()  # Or a collection would walk all that the runtime imported, on its clock.
    _memory_before = memory.reset_peak()
    try:
        began = time.perf_counter()
        _run = module["load"](setup)
        loaded = time.perf_counter()
        outputs = _run(_inputs)
        ran = time.perf_counter()
        for check in setup.checks:
            check()
    except CellError:
        raise
    except Exception as error:
        if UNSUPPORTED.search(f"{type(error).__name__} {error}"):
            raise CellError(Reason.UNSUPPORTED, str(error)) from error
        raise
    _save(outputs)
    return {
        "load_ms": 1e3 * (loaded - began),
        "first_run_ms": 1e3 * (ran - loaded),
        "version": str(module.get("VERSION", "")),
        "note": "; ".join(setup.notes),
    }


def turn(seconds: float) -> dict[str, Any]:
    run, inputs, clock = _run, _inputs, time.perf_counter
    now = clock()
    end = now + WARM_SHARE * seconds
    while now < end:
        run(inputs)
        now = clock()
    times = []
    end = now + seconds
    while now < end:
        before = clock()
        run(inputs)
        now = clock()
        times.append(1e3 * (now - before))
    peak = memory.peak()
    return {"times_ms": times, "peak_memory_bytes": peak and peak - (_memory_before or 0)}


def infer() -> None:
    _save(_run(arrays.load(INPUTS)[0]))
