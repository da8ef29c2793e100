"""Drives worker processes, one at a time."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("TWITE_SHARED") or ROOT.parent / "shared", "data")


class WorkerError(Exception):
    """A runtime could not load or run a model."""


@contextmanager
def process(
    arguments: list[str], failure: str, ready: str, python: Path | None = None
) -> Iterator[Callable[..., Any]]:
    """Starts a module, and gives a function that calls a method of its subject by name.

    The method `ready` is called first, to wait for the start. Between calls the process is stopped,
    so that threads which spin while they wait for work cannot take a core from another's turn.
    Another `python` than this one sees only its own packages.
    """
    command = [str(python or sys.executable), "-m", *arguments]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(ROOT), *([] if python else sys.path)]),
        "ORT_DISABLE_TELEMETRY": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as child:

        def call(*request: object) -> Any:
            assert child.stdin and child.stdout
            child.send_signal(signal.SIGCONT)
            print(json.dumps(request), file=child.stdin, flush=True)
            answer = child.stdout.readline()
            if not answer:
                raise WorkerError(f"{failure} (status {child.wait()})")
            child.send_signal(signal.SIGSTOP)
            return json.loads(answer)

        try:
            call(ready)
            yield call
        finally:
            child.kill()


def worker(runtime: str, model: Path, threads: int) -> AbstractContextManager[Callable[..., Any]]:
    """A `bench.worker.Subject`."""
    arguments = ["bench.worker", runtime, str(model), str(threads)]
    return process(arguments, f"{runtime} failed on {model.name}", "time_one")
