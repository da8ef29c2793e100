"""What the system tells of memory, in bytes. None where it does not."""

import re
import sys
from contextlib import suppress
from pathlib import Path


def _field(file: str, name: str) -> int | None:
    with suppress(OSError):
        found = re.search(rf"^{name}:\s*(\d+) kB", Path(file).read_text(errors="replace"), re.M)
        return 1024 * int(found[1]) if found else None
    return None


def resident(process: int | str = "self") -> int | None:
    return _field(f"/proc/{process}/status", "VmRSS")


def peak() -> int | None:
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return _field("/proc/self/status", "VmHWM")


def reset_peak() -> int | None:
    """Makes the peak start again from what is resident now, if the system can. Gives the peak."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    return peak()


def available() -> int | None:
    """Within a container's limit, if there is one."""
    free = _field("/proc/meminfo", "MemAvailable")
    with suppress(OSError, ValueError, TypeError):
        group = Path("/sys/fs/cgroup")
        used = re.findall(r"^anon (\d+)", (group / "memory.stat").read_text(), re.M)
        left = int((group / "memory.max").read_text()) - sum(map(int, used))
        return left if free is None else min(free, left)
    return free
