"""Twite on a device: `twite bench`, whose flags and JSON are in docs/cli.md."""

import io
import json
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..device import Arrays, Job, Session, Start, Turn
from ..results import CellError, Reason
from .link import Reply
from .workspace import Workspace, crash

FORMAT_VERSION = 1
BACKENDS = {"cpu": "cpu", "gpu": "vulkan", "nnapi": "nnapi"}
REASONS = {"unsupported": Reason.UNSUPPORTED, "timed_out": Reason.TIMED_OUT}


def _report(reply: Reply) -> dict[str, Any]:
    """The JSON object, amid whatever the linker and the drivers printed."""
    for brace in re.finditer(r"^\{", reply.text, re.MULTILINE):
        try:
            report: dict[str, Any] = json.JSONDecoder().raw_decode(reply.text, brace.start())[0]
        except ValueError:
            continue
        if report.get("format_version") == FORMAT_VERSION:
            if error := report.get("error"):
                raise CellError(REASONS.get(error["code"], Reason.CRASHED), error["message"])
            if reply.status == 0:
                return report
    if reply.status in (0, 2):
        detail = f"the tool is of another version than this package: {reply.gist}"
        raise CellError(Reason.NOT_INSTALLED, detail)
    raise crash(reply)


def _note(job: Job, placement: dict[str, Any]) -> str:
    """Raises `CellError` if the work is not where, or as, the cell says."""
    backend, precision = BACKENDS[job.cell.backend], job.cell.precision
    steps = placement["steps"]
    if backend != "cpu" and not steps.get(backend):
        why = placement.get("fallback", f"no step is on {backend}")
        raise CellError(Reason.UNSUPPORTED if "takes none" in why else Reason.NO_PROCESSOR, why)
    arithmetic = [name.partition(",")[0] for name in placement["precisions"]]
    if precision in ("f16", "bf16") and precision not in arithmetic:
        raise CellError(Reason.NO_PROCESSOR, f"no step computes in {precision} on this device")
    if backend == "cpu":
        return ""
    return f"{steps[backend]} of {sum(steps.values())} steps on {placement.get('device', backend)}"


class ToolSession(Session):
    """Each call is a new process on the device, which loads the model again."""

    def __init__(self, workspace: Workspace, tool: str, job: Job) -> None:
        self._workspace, self._tool = workspace, tool
        cell, model = job.cell, workspace.store.mirror(job.files)
        self._arguments = ["bench", f"../{model}", "--json", f"--threads={cell.threads}"]
        self._arguments += [f"--backend={BACKENDS[cell.backend]}"]
        self._arguments += [f"--precision={'f32' if cell.precision == 'int8' else cell.precision}"]
        self._inputs = self._send(job.inputs, f"{model}.input")
        report = self._once(self._inputs, seconds=0)
        self.start = Start(
            note=_note(job, report["placement"]),
            load_ms=report["load_ms"],
            first_run_ms=report["first_run_ms"],
            outputs=self._outputs(report) if job.inputs else None,
            version=report["version"],
        )

    def _send(self, inputs: dict[str, NDArray[Any]], stem: str) -> list[str]:
        arguments = []
        for index, (name, array) in enumerate(inputs.items()):
            content = io.BytesIO()
            np.save(content, array, allow_pickle=False)
            self._workspace.write(f"{stem}{index}.npy", content.getvalue())
            arguments += [f"--input={name}=../{stem}{index}.npy"]
        return arguments

    def _once(self, inputs: list[str], seconds: float | None) -> dict[str, Any]:
        arguments = [*self._arguments, *inputs, "--warmup=0", "--runs=1", "-o", "out"]
        return _report(self._workspace.run(self._tool, arguments, seconds))

    def _outputs(self, report: dict[str, Any]) -> Arrays:
        arrays = []
        for output in report["outputs"]:
            content = self._workspace.read(f"out/{output['file']}") or b""
            try:
                arrays.append(np.load(io.BytesIO(content), allow_pickle=False))
            except (ValueError, EOFError):
                detail = f"the file of output {output['name']} is missing or cut short"
                raise CellError(Reason.CRASHED, detail) from None
        return arrays

    def turn(self, seconds: float) -> Turn:
        arguments = [*self._arguments, *self._inputs, f"--duration={seconds:f}", "--samples"]
        report = _report(self._workspace.run(self._tool, arguments, seconds))
        return Turn(report["samples_ms"], report.get("peak_memory_bytes"))

    def infer(self, inputs: dict[str, NDArray[Any]]) -> Arrays:
        sent = self._send(inputs, self._workspace.path("input"))
        return self._outputs(self._once(sent, seconds=None))

    def close(self) -> None:
        self._workspace.close()
