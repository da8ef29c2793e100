"""Calls each runtime's own converter or quantizer. These modules run in children.

A function takes the source's path, the path to write, and that of a file of sample inputs.
"""

import platform
from contextlib import suppress
from pathlib import Path


def sums_saturate() -> bool:
    """On x86 without VNNI, ONNX Runtime and OpenVINO overflow unless weights have 7 bits."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    with suppress(OSError):
        return "vnni" not in Path("/proc/cpuinfo").read_text()
    return True
