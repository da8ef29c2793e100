"""Runs programs on a device, one at a time, with a rest between them."""

import contextlib
import posixpath
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from shlex import join, quote

from ..results import CellError, Reason
from .link import BRIEF, NoAnswer, Reply
from .store import Store

# Linux's numbers, whatever this machine's are.
SIGNALS = {4: "SIGILL", 6: "SIGABRT", 7: "SIGBUS", 9: "SIGKILL, as when memory is short"}
SIGNALS |= {8: "SIGFPE", 11: "SIGSEGV", 31: "SIGSYS"}
# Losing the client does not end a remote program, so each leaves its id where `stop` finds it.
LAUNCH = quote('echo $$ > pid && exec "$@"')
STOP = "[ ! -s pid ] || kill -9 $(cat pid); rm -f pid"


class Rest:
    """The cool-down of one device."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._until = seconds, 0.0

    @contextlib.contextmanager
    def around(self, closed: threading.Event) -> Iterator[None]:
        closed.wait(max(self._until - time.monotonic(), 0))
        try:
            yield
        finally:
            self._until = time.monotonic() + self._seconds


def crash(reply: Reply) -> CellError:
    how = SIGNALS.get(reply.status - 128, f"exit status {reply.status}")
    return CellError(Reason.CRASHED, f"{how}: {reply.gist}" if reply.gist else how)


class Workspace:
    """One cell's working folder on a device. Programs start in it, and `close` removes it."""

    def __init__(self, store: Store, rest: Rest, time_limit: float) -> None:
        self.store, self._rest, self._time_limit = store, rest, time_limit
        self._name = f"run-{secrets.token_hex(4)}"
        self._closed = threading.Event()
        self._busy = False
        store.require(store.run(f"mkdir {self._name}", BRIEF), "cannot make a folder")

    def run(self, program: str, arguments: Sequence[str], seconds: float | None) -> Reply:
        """`program` is in the store, with its libraries beside it. Here, the store is `..`.

        It is meant to time runs for `seconds`. With None, it is not timed and needs no rest.
        """
        libraries = f"LD_LIBRARY_PATH={quote('../' + posixpath.dirname(program))}"
        libraries += "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        command = f"{libraries} sh -c {LAUNCH} sh {join([f'../{program}', *arguments])}"
        script = f"cd {self._name} && {command}; status=$?; rm -f pid; exit $status"
        with contextlib.nullcontext() if seconds is None else self._rest.around(self._closed):
            self._busy = True
            try:
                if self._closed.is_set():
                    raise CellError(Reason.NO_DEVICE, "interrupted")
                reply = self.store.run(script, self._time_limit + (seconds or 0))
            except NoAnswer as error:
                self.store.run(f"cd {self._name} && {{ {STOP}; }}", BRIEF)
                raise CellError(Reason.TIMED_OUT, error.detail) from None
            finally:
                self._busy = False
        if reply.status:
            self.store.check_room(reply.text)
        return reply

    def write(self, target: str, content: bytes) -> None:
        """Puts a file at a path in the store."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, posixpath.basename(target))
            file.write_bytes(content)
            self.store.put(file, target)

    def read(self, name: str) -> bytes | None:
        """A file that a program wrote here, if it did."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "file")
            return file.read_bytes() if self.store.get(self.path(name), file) else None

    def path(self, name: str) -> str:
        """The path in the store of a file here."""
        return f"{self._name}/{name}"

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        if self._busy:
            self.store.link.interrupt()
        with contextlib.suppress(CellError):
            self.store.run(f"(cd {self._name} && {{ {STOP}; }}); rm -rf {self._name}", BRIEF)
