"""A child process that serves one of this package's modules, within limits of time and memory."""

import json
import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import memory
from .results import CellError, Reason

HERE = Path(__file__).resolve().parent
POLL_SECONDS = 0.25
DETAIL_LENGTH = 400
QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NNCF_CI": "1",
    "DO_NOT_TRACK": "1",
    "TWITE_CACHE_FOLDER": "",  # No runtime starts from compiled code that an earlier run left.
}


def one_line(text: str) -> str:
    words = " ".join(re.sub(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f]", " ", text).split())
    return words if len(words) <= DETAIL_LENGTH else words[: DETAIL_LENGTH - 3] + "..."


def _environment(python: str, folder: Path) -> dict[str, str]:
    """Another Python sees only its own packages. This one sees this very Twite."""
    environment = os.environ | QUIET | dict.fromkeys(("TMPDIR", "TEMP"), str(folder))
    inherited = environment.pop("PYTHONPATH", "").split(os.pathsep)
    if python == sys.executable:
        entries = [str(HERE.parents[1]), *map(os.path.abspath, filter(None, inherited))]
        environment["PYTHONPATH"] = os.pathsep.join(entries)
    return environment


def _ending(status: int) -> str:
    with suppress(ValueError):
        if status < 0:
            return f"killed by {signal.Signals(-status).name}"
    return f"ended with status {status}"


class Child:
    """Between calls it is stopped, so that threads which spin for work take no core from others.

    It works in `folder`, which goes when it is closed.
    """

    def __init__(
        self, python: str, module: str, memory_limit: int | None = None, **variables: str
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="twite-compare-"))
        self._memory_limit = memory_limit
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        try:
            with (self.folder / "log").open("wb") as log:
                self._process = subprocess.Popen(
                    [python, str(HERE / "launch.py"), module],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    cwd=self.folder,
                    env=_environment(python, self.folder) | variables,
                    start_new_session=True,
                )
        except OSError as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise CellError(Reason.NOT_INSTALLED, f"{python}: {error.strerror}") from None
        threading.Thread(target=self._listen, daemon=True).start()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith(b'{"') and line.endswith(b"}" + os.linesep.encode()):
                    self._answers.put(line)
        self._answers.put(b"")

    def _signal(self, name: str) -> None:
        """To the whole group, which holds the programs that a converter starts."""
        if sys.platform != "win32" and self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, getattr(signal, name))

    def _end(self) -> int:
        self._signal("SIGKILL")
        self._process.kill()
        return self._process.wait()

    def last_words(self) -> str:
        with suppress(OSError), (self.folder / "log").open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 4096))
            lines = log.read().decode(errors="replace").strip().splitlines()
            return one_line(" ".join(lines[-2:]))
        return ""

    def _wait(self, seconds: float, doing: str) -> bytes:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            with suppress(queue.Empty):
                return self._answers.get(timeout=min(left, POLL_SECONDS))
            limit = self._memory_limit
            if limit and (memory.resident(self._process.pid) or 0) > limit:
                self._end()
                raise CellError(Reason.CRASHED, f"{doing} took over {limit / 1e6:.0f} MB of memory")
        self._end()
        raise CellError(Reason.TIMED_OUT, f"{doing} took over {seconds:g} s")

    def call(self, function: str, *arguments: object, seconds: float, doing: str) -> Any:
        """`doing` names the work in a message, such as "loading"."""
        assert self._process.stdin
        self._signal("SIGCONT")
        with suppress(OSError, ValueError):  # It has ended, which the wait finds.
            self._process.stdin.write(json.dumps([function, *arguments]).encode() + b"\n")
            self._process.stdin.flush()
        line = self._wait(seconds, doing)
        if not line:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(POLL_SECONDS * 8)
            parts = [f"{_ending(self._end())} while {doing}", self.last_words()]
            raise CellError(Reason.CRASHED, ": ".join(filter(None, parts)))
        self._signal("SIGSTOP")
        answer = json.loads(line)
        if "reason" in answer:
            raise CellError(Reason[answer["reason"]], one_line(answer["detail"]))
        return answer["value"]

    def close(self) -> None:
        self._end()
        with suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()
        shutil.rmtree(self.folder, ignore_errors=True)
