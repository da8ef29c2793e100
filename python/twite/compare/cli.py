"""The entry point. It imports nothing that may be missing before it has looked."""

import signal
import sys
from importlib.util import find_spec

from .results import UsageError

NEEDS = ["rich", "jinja2", *["tomli"] * (sys.version_info < (3, 11))]
INTERRUPTED = 130


def main() -> int:
    """The status is 0 if any cell has figures, 1 if none has, and 2 for wrong usage."""
    if missing := [module for module in NEEDS if find_spec(module) is None]:
        install = f"{sys.executable} -m pip install {' '.join(missing)}"
        print(f"twite-compare needs more packages. Run: {install}", file=sys.stderr)
        return 1
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        from .command import run

        return run(sys.argv[1:])
    except (UsageError, OSError) as error:
        print(f"twite-compare: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("twite-compare: interrupted. The same command resumes.", file=sys.stderr)
        return INTERRUPTED
