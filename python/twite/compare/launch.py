"""A script that serves one of this package's modules in any Python, with or without Twite.

Usage: python launch.py MODULE. Each line of the input is a JSON list: the name of one of the
module's functions, then its arguments. Each answer is a line of JSON, with the key "value", or
"reason" and "detail". What the libraries print goes to the standard error.
"""

import ctypes
import importlib
import json
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import ModuleType

PACKAGE = "twite_compare"  # Not twite.compare, whose parent needs the native module.
PR_SET_PDEATHSIG = 1


def yield_to_others() -> None:
    """Dies with its parent, even while stopped, and goes first when memory runs out."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def main() -> None:
    yield_to_others()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    sys.modules[PACKAGE] = ModuleType(PACKAGE)
    sys.modules[PACKAGE].__path__ = [str(folder)]
    # Telemetry. OpenVINO and NNCF fall back to stubs when this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    cell_error = importlib.import_module(f"{PACKAGE}.results").CellError
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        try:
            module = importlib.import_module(f"{PACKAGE}.{sys.argv[1]}")
            answer = {"value": getattr(module, function)(*arguments)}
        except cell_error as error:
            answer = {"reason": error.reason.name, "detail": error.detail}
        except Exception as error:
            traceback.print_exc()
            reason = "NOT_INSTALLED" if isinstance(error, ImportError) else "CRASHED"
            answer = {"reason": reason, "detail": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
