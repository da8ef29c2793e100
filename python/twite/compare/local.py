"""This machine as a device: each cell is a child process."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from . import arrays, memory
from .arrays import Named
from .device import Arrays, Device, Job, Session, Start, Turn
from .environments import Environments
from .process import Child
from .results import LOCAL, Cell, CellError, DeviceInfo, Reason
from .runtimes import runtime_of
from .worker import INPUTS, OUTPUTS

# What a runtime may hold while it loads: its libraries, and several copies of the weights.
BASE_BYTES, COPIES = 600_000_000, 4


def processor() -> str:
    """With the family and model, since a virtual machine's name for it may say little."""
    with suppress(OSError):
        fields = dict(re.findall(r"^(.+?)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.M))
        details = [f"{k} {fields[k]}" for k in ("cpu family", "model", "CPU part") if k in fields]
        return f"{fields.get('model name', platform.machine())} ({', '.join(details)})"
    return platform.processor() or platform.machine()


def _size(job: Job) -> int:
    return sum(file.stat().st_size for file in job.files)


class LocalSession(Session):
    def __init__(self, job: Job, memory_limit: int | None) -> None:
        for file in job.files:  # So that no runtime's load waits for the disk.
            with file.open("rb", buffering=0) as opened:
                buffer = bytearray(1 << 20)
                while opened.readinto(buffer):
                    pass
        cell, self._limit = job.cell, job.time_limit
        # NumPy's BLAS would start threads of its own, but it may be PyTorch's too.
        blas = str(cell.threads if job.adapter in ("pytorch", "executorch") else 1)
        threads = {"OMP_NUM_THREADS": str(cell.threads), "OPENBLAS_NUM_THREADS": blas}
        self._child = Child(job.python, "worker", memory_limit, **threads)
        try:
            arrays.save(self._child.folder / INPUTS, [job.inputs])
            setup = job.adapter, str(job.files[0]), cell.backend, cell.precision, cell.threads
            answer = self._child.call("start", *setup, seconds=self._limit, doing="loading")
            self.start = Start(outputs=self._outputs(), **answer)
        except BaseException:
            self.close()
            raise

    def _outputs(self) -> Arrays:
        return list(arrays.load(self._child.folder / OUTPUTS)[0].values())

    def turn(self, seconds: float) -> Turn:
        limit = self._limit + seconds
        return Turn(**self._child.call("turn", seconds, seconds=limit, doing="running"))

    def infer(self, inputs: Named) -> Arrays:
        arrays.save(self._child.folder / INPUTS, [inputs])
        self._child.call("infer", seconds=self._limit, doing="running")
        return self._outputs()

    def close(self) -> None:
        self._child.close()


class LocalDevice(Device):
    name = LOCAL

    def __init__(
        self, environments: Environments, pythons: dict[str, str], memory_limit: int | None
    ) -> None:
        self._environments, self._pythons, self._memory_limit = environments, pythons, memory_limit

    def connect(self) -> DeviceInfo:
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count()
        return DeviceInfo(processor(), f"{platform.system()} {platform.machine()}", cores)

    def python(self, label: str, adapter: str) -> str:
        return self._environments.find(runtime_of(adapter).modules, self._pythons.get(label))

    def check(self, cell: Cell, adapter: str) -> None:
        self.python(cell.runtime, adapter)
        if cell.backend not in runtime_of(adapter).backends:
            raise CellError(Reason.NO_PROCESSOR, f"{adapter} has no {cell.backend} backend here")

    def open(self, job: Job) -> Session:
        return LocalSession(job, self._memory_limit)

    def has_room(self, job: Job) -> bool:
        """Room for a second stays, for the cells that are loaded anew for each turn."""
        free = memory.available()
        return free is None or free > 2 * (BASE_BYTES + COPIES * _size(job))
