"""A peer on a device, through the program that a row of `PROGRAMS` describes."""

import math
import posixpath
import re
from typing import Any

import numpy as np
import twite
from numpy.typing import NDArray

from ..device import Arrays, Job, Session, Start, Turn
from ..results import CellError, Reason
from .programs import NUMBER, Call, Program
from .workspace import Workspace, crash

# In the order of TensorProto.DataType.
ONNX_TYPES = "- float32 uint8 int8 uint16 int16 int32 int64 - bool float16 float64 uint32 uint64"
MOST_RUNS = 100_000


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def tensor_proto(name: str, array: NDArray[Any]) -> bytes:
    """The fields dims, data_type, name and raw_data."""
    message = b"".join(b"\x08" + _varint(size) for size in array.shape)
    message += b"\x10" + _varint(ONNX_TYPES.split().index(array.dtype.name))
    for tag, content in (b"\x42", name.encode()), (b"\x4a", array.tobytes()):
        message += tag + _varint(len(content)) + content
    return message


def read_figures(program: Program, text: str, runs: int) -> dict[str, float]:
    """By the keys of `program.figures`, with the one that stands for the run as "time"."""
    figures = {}
    for key, (pattern, factor) in program.figures.items():
        for found in re.finditer(pattern.replace("#", NUMBER), text):
            figures[key] = float(found[1]) * factor / (1000 if found[0].endswith(" us") else 1)
    if "total" in figures:
        figures["mean"] = figures["total"] / runs
    if "median" in figures or "mean" in figures:
        figures["time"] = figures.get("median") or figures.get("mean", 0)
    return figures


class PeerSession(Session):
    def __init__(self, workspace: Workspace, path: str, program: Program, job: Job) -> None:
        self._workspace, self._path, self._program, self._job = workspace, path, program, job
        self._model = workspace.store.mirror(job.files)
        self._files = self._send(job.inputs)
        figures = self._run(job.inputs, 1, seconds=0)
        self._estimate_ms = figures["time"]
        outputs = self._outputs()
        notes = [f"by {program.name}", program.note]
        notes += ["each round's time is a mean"] * ("median" not in figures)
        notes += ["the answer is not checked, since no outputs came from it"] * (outputs is None)
        note = "; ".join(filter(None, notes))
        self.start = Start(figures.get("load"), figures.get("first") or None, outputs, note=note)

    def _send(self, inputs: dict[str, NDArray[Any]]) -> list[str]:
        files = []
        for index, (name, array) in enumerate(inputs.items()):
            files.append(f"input{index}.bin")
            if self._program.takes == "raw":
                self._workspace.write(self._workspace.path(files[-1]), array.tobytes())
            elif self._program.takes == "onnx":  # Where it looks for them.
                file = f"{posixpath.dirname(self._model)}/test_data_set_0/input_{index}.pb"
                self._workspace.write(file, tensor_proto(name, array))
        return files

    def _run(
        self, inputs: dict[str, NDArray[Any]], runs: int, seconds: float | None
    ) -> dict[str, float]:
        program = self._program
        call = Call(self._job.cell, f"../{self._model}", inputs, self._files, runs)
        reply = self._workspace.run(self._path, program.arguments(call), seconds)
        # Some fall back to the processor, and still succeed.
        for pattern, reason in program.failures.items():
            if line := re.search(f"^.*(?:{pattern}).*$", reply.text, re.MULTILINE):
                raise CellError(reason, line[0].strip()[:400])
        if reply.status in (126, 127) or "CANNOT LINK EXECUTABLE" in reply.text:
            raise CellError(Reason.NOT_INSTALLED, f"{program.name} does not start: {reply.gist}")
        if reply.status:
            raise crash(reply)
        figures = read_figures(program, reply.text, runs)
        if not figures.get("time"):
            problem = "a time that rounds to 0" if "time" in figures else "no time"
            raise CellError(Reason.CRASHED, f"{program.name} printed {problem}: {reply.gist}")
        return figures

    def _outputs(self) -> Arrays | None:
        """None unless the program wrote bytes whose types and sizes can be told."""
        name = self._program.writes
        if not name or not self._job.inputs:
            return None
        if "{}" in name:  # Its runner takes all outputs for float32.
            arrays: Arrays = []
            while content := self._workspace.read(name.format(len(arrays))):
                arrays.append(np.frombuffer(content, np.float32, len(content) // 4))
            return arrays or None
        content = self._workspace.read(name) or b""
        try:
            specs = twite.inspect(self._job.files[0]).outputs
            layout = np.dtype([("", spec.dtype, spec.shape) for spec in specs])
            (record,) = np.frombuffer(content, layout)
        except (twite.Error, TypeError, ValueError):
            return None
        return [np.array(part) for part in record]

    def turn(self, seconds: float) -> Turn:
        runs = min(max(math.ceil(1000 * seconds / self._estimate_ms), 1), MOST_RUNS)
        figures = self._run(self._job.inputs, runs, seconds)
        self._estimate_ms = figures["time"]
        peak = int(figures.get("peak", 0)) or None
        least, p90, p99 = (figures.get(key) or None for key in ("min", "p90", "p99"))
        return Turn([figures["time"]], peak, runs, least, p90, p99)

    def infer(self, inputs: dict[str, NDArray[Any]]) -> Arrays | None:
        if self.start.outputs is None:
            return None
        self._send(inputs)
        self._run(inputs, 1, seconds=None)
        return self._outputs()

    def close(self) -> None:
        self._workspace.close()
