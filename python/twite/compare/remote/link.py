"""A shell on another machine, reached through a client program such as adb or ssh."""

import contextlib
import re
import secrets
import subprocess
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..results import CellError, DeviceInfo, Reason

BRIEF = 30.0  # Seconds for a command that does next to nothing.
FULL_DISK = re.compile("No space left on device|Disk quota exceeded|Quota exceeded")


class NoAnswer(CellError):
    """A call outlasted its limit. Unless it ran a model, that is the device's fault."""


@dataclass(frozen=True)
class Reply:
    status: int
    text: str  # Both streams, since old phones cannot keep them apart.

    @property
    def gist(self) -> str:
        """The last few lines, as one."""
        return " ".join(" ".join(self.text.strip().splitlines()[-4:]).split())[-400:]


@dataclass(frozen=True)
class System:
    info: DeviceInfo
    android: bool
    abis: tuple[str, ...]  # By Android's names, on Linux too. The best comes first.


def transfer_limit(size: int) -> float:
    """Seconds to copy or to hash so many bytes, over poor Wi-Fi or from a slow card."""
    return 2 * BRIEF + size / 200_000


class Link(ABC):
    """A method raises `CellError` with `NO_DEVICE` if the link fails, whatever the command did."""

    default_folder: str

    def __init__(self, client: str) -> None:
        self.client = client
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()

    @abstractmethod
    def describe(self) -> System: ...

    @abstractmethod
    def push(self, source: Path, target: str) -> Reply: ...

    @abstractmethod
    def pull(self, source: str, target: Path) -> Reply: ...

    @abstractmethod
    def shell_arguments(self, script: str) -> list[str]:
        """The client's arguments that have a POSIX shell run `script`."""

    @abstractmethod
    def explain(self, reply: Reply) -> str:
        """Why the link failed, and the cure, from what the client said."""

    def run(self, script: str, limit: float = BRIEF) -> Reply:
        """Runs one line of shell, in which the caller has quoted all that is not its own.

        The status comes back as text. Before Android 7 adb's own is always 0, and later it cannot
        be told from that of a lost connection.
        """
        mark = f"status-{secrets.token_hex(4)}"
        whole = f"({script}) 2>&1; echo {mark}=$?"
        reply = self.call(self.shell_arguments(whole), limit)
        if not (end := re.search(rf"{mark}=(\d+)\n", reply.text)):
            raise CellError(Reason.NO_DEVICE, self.explain(reply))
        return Reply(int(end[1]), reply.text[: end.start()])

    def facts(self, **scripts: str) -> dict[str, str]:
        """What each script prints, asked in one go. One that fails gives no text."""
        script = "; ".join(f"echo; echo @@{key}; ({s}) 2>/dev/null" for key, s in scripts.items())
        parts = re.split(r"^@@(\w+)$", self.run(script).text, flags=re.MULTILINE)
        found = {key: value.strip() for key, value in zip(parts[1::2], parts[2::2], strict=True)}
        return {key: found.get(key, "") for key in scripts}

    def call(
        self,
        arguments: Sequence[str],
        limit: float,
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
    ) -> Reply:
        """Runs the client. The reply has what it printed, less what went to `stdout`."""
        # A file, because a server that the client leaves running would hold a pipe open.
        with tempfile.TemporaryFile() as log:
            try:
                process = subprocess.Popen(
                    [self.client, *arguments],
                    stdin=stdin or subprocess.DEVNULL,
                    stdout=stdout or log,
                    stderr=log,
                    start_new_session=True,  # So that Ctrl-C does not look like an unplugging.
                )
            except OSError as error:
                detail = f"cannot run {self.client}: {error.strerror}; install it, or give its path"
                raise CellError(Reason.NO_DEVICE, detail) from None
            with self._lock:
                self._running.add(process)
            try:
                process.wait(limit)
            except subprocess.TimeoutExpired:
                raise NoAnswer(Reason.NO_DEVICE, f"no answer in {limit:g} s") from None
            finally:
                process.kill()
                process.wait()
                with self._lock:
                    self._running.discard(process)
            log.seek(0)
            # An old phone's terminal adds carriage returns.
            return Reply(process.returncode, log.read().decode(errors="replace").replace("\r", ""))

    def interrupt(self) -> None:
        """Ends the calls that other threads are waiting for."""
        with self._lock:
            for process in self._running:
                with contextlib.suppress(OSError):
                    process.kill()


CORES = "echo /sys/devices/system/cpu/cpu[0-9]*"


def count_cores(listing: str) -> int | None:
    return len(re.findall(r"cpu\d+", listing)) or None
