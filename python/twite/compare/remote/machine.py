"""A phone or a board, as the scheduler sees it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote

from ..device import Device, Job, Session
from ..results import Cell, CellError, DeviceInfo, Reason
from .executables import Executable, suitable
from .link import BRIEF, Link
from .peer import PeerSession
from .programs import PROGRAMS
from .store import Store
from .tool import ToolSession
from .workspace import Rest, Workspace


@dataclass(frozen=True)
class Settings:
    tools: Sequence[Path]
    programs: Mapping[str, Path]  # By adapter. "{abi}" in a path stands for the device's.
    folder: str | None
    cool_down: float
    emulated: bool


def _is_script(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


class Machine(Device):
    def __init__(self, name: str, link: Link, settings: Settings) -> None:
        self.name, self._link, self._settings = name, link, settings
        self._rest = Rest(settings.cool_down)
        self._tool: Executable | None = None
        self._workspaces: list[Workspace] = []
        self._installed: dict[str, str] = {}  # Each adapter's program in the store.

    def connect(self) -> DeviceInfo:
        self._system = self._link.describe()
        self._store = Store(self._link, self._settings.folder or self._link.default_folder)
        features = self._link.facts(cpu="cat /proc/cpuinfo")["cpu"]
        self._has_half = bool(re.search(r"\b(asimdhp|avx512_fp16)\b", features))
        info = self._system.info
        return replace(info, emulated=info.emulated or self._settings.emulated)

    def _install_tool(self) -> Executable:
        """The best build that starts there."""
        if self._tool:
            return self._tool
        fitting, refusals = suitable(self._settings.tools, self._system)
        for tool in fitting:
            path = self._store.mirror([tool.path], "755")
            reply = self._store.run(f"sh -c 'exec \"$@\"' sh {quote(path)} --version", BRIEF)
            if reply.status == 0:
                self._tool, self._installed["twite"] = tool, path
                return tool
            refusals.append(f"{tool.path} does not start there: {reply.gist}")
        wanted = f"name a build of the tool for {self._system.abis[0]} with --device-tools"
        raise CellError(Reason.NOT_INSTALLED, "; ".join([wanted, *refusals]))

    def _install_peer(self, adapter: str) -> None:
        """Puts the program there, with the libraries that lie beside it."""
        if adapter in self._installed:
            return
        given = str(self._settings.programs[adapter])
        paths = list(dict.fromkeys(Path(given.replace("{abi}", a)) for a in self._system.abis))
        fitting, refusals = suitable(paths, self._system)
        usable = [executable.path for executable in fitting] or list(filter(_is_script, paths))
        if not usable:
            raise CellError(Reason.NOT_INSTALLED, "; ".join(refusals))
        beside = sorted(usable[0].parent.glob("lib*.so*"))
        files = [usable[0], *filter(Path.is_file, beside)]
        self._installed[adapter] = self._store.mirror(files, "755")

    def _check_peer(self, cell: Cell, adapter: str) -> None:
        if not (program := PROGRAMS.get(adapter)):
            raise CellError(Reason.NOT_INSTALLED, f"{adapter} has no benchmark program for devices")
        if adapter not in self._settings.programs:
            detail = f"name its {program.name} with --device-programs {adapter}=PATH"
            raise CellError(Reason.NOT_INSTALLED, detail)
        has_half = self._has_half or cell.backend != "cpu"
        problem = ""
        if cell.backend not in program.backends:
            problem = f"{program.name} is not run on {cell.backend}"
        elif cell.precision == "bf16" or (cell.precision == "f16" and not has_half):
            problem = f"{program.name} cannot compute in {cell.precision} on this device"
        elif cell.precision == "f32" and program.always_half and has_half:
            problem = f"{program.name} always computes in f16 on this processor"
        if problem:
            raise CellError(Reason.NO_PROCESSOR, problem)
        self._install_peer(adapter)

    def check(self, cell: Cell, adapter: str) -> None:
        if cell.backend == "nnapi" and not self._system.android:
            raise CellError(Reason.NO_PROCESSOR, "only Android has NNAPI")
        if adapter != "twite":
            self._check_peer(cell, adapter)
        elif not self._install_tool().loader and cell.backend != "cpu":
            detail = "accelerators are out of a static tool's reach; use a dynamic build, the NDK's"
            raise CellError(Reason.NO_PROCESSOR, detail + " for a phone")

    def open(self, job: Job) -> Session:
        self.check(job.cell, job.adapter)
        path = self._installed[job.adapter]
        workspace = Workspace(self._store, self._rest, job.time_limit)
        self._workspaces.append(workspace)
        try:
            if job.adapter == "twite":
                return ToolSession(workspace, path, job)
            return PeerSession(workspace, path, PROGRAMS[job.adapter], job)
        except BaseException:
            workspace.close()
            raise

    def close(self) -> None:
        self._link.interrupt()
        for workspace in self._workspaces:  # After an interrupt, one may have no session yet.
            workspace.close()
