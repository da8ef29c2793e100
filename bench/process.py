"""Drives worker processes, one at a time."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


class WorkerError(Exception):
    """A runtime could not load or run a model."""


@contextmanager
def worker(runtime: str, model: Path, threads: int) -> Iterator[Callable[..., Any]]:
    """Gives a function that calls a method of `bench.worker.Subject` by its name.

    Between calls the process is stopped, so that threads which spin while they wait for work cannot
    take a core from another runtime's turn.
    """
    command = [sys.executable, "-m", "bench.worker", runtime, str(model), str(threads)]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
        "ORT_DISABLE_TELEMETRY": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as process:

        def call(*request: object) -> Any:
            assert process.stdin and process.stdout
            process.send_signal(signal.SIGCONT)
            print(json.dumps(request), file=process.stdin, flush=True)
            answer = process.stdout.readline()
            if not answer:
                raise WorkerError(f"{runtime} failed on {model.name} (status {process.wait()})")
            process.send_signal(signal.SIGSTOP)
            return json.loads(answer)

        try:
            call("start_time")  # Waits for the load.
            yield call
        finally:
            process.kill()
