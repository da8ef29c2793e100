"""Controls the test double of NNAPI. tests/nnapi_double/double.h says what it can be told."""

import ctypes
import os
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILT = Path(os.environ.get("TWITE_BUILT_TESTS") or ROOT / "build/release/tests")

# NNAPI's DeviceTypeCode.
OTHER, CPU, GPU, ACCELERATOR = 1, 2, 3, 4
REFERENCE = f"device=nnapi-reference,{CPU},6"


class Double:
    """Once it is loaded, it is the libneuralnetworks.so that Twite finds in this process."""

    def __init__(self):
        path = BUILT / "nnapi_double/libneuralnetworks.so"
        if not path.is_file():
            pytest.fail(f"{path} is not built: run `make test`")
        self.library = ctypes.CDLL(str(path))
        self.library.nnapi_double_log.restype = ctypes.c_char_p
        self.violations = []
        self.objects_of_others = self.library.nnapi_double_live_objects()

    def configure(self, *words):
        self.library.nnapi_double_configure(" ".join(words).encode())

    def offer(self, *words, level=6, lacks=()):
        """One accelerator, which is named "npu"."""
        self.configure(",".join([f"device=npu,{ACCELERATOR},{level}", *lacks]), *words)

    def log(self):
        """What it was asked since the last call."""
        lines = self.library.nnapi_double_log().decode().splitlines()
        self.violations += [line for line in lines if line.startswith("violation")]
        return lines

    def live_objects(self):
        return self.library.nnapi_double_live_objects() - self.objects_of_others

    def await_freed(self):
        """Waits for a call that was left behind to end, and to free what it held."""
        deadline = time.monotonic() + 60
        while self.live_objects() > 0:
            assert time.monotonic() < deadline, "NNAPI's objects were never freed"
            time.sleep(0.01)


def operations(model):
    """The names of the NNAPI operations that a model runs."""
    steps = model.placement.steps
    return {name for step in steps if step.backend == "nnapi" for name in step.kernel.split()}


def reasons(model):
    return [step.fallback for step in model.placement.steps if step.fallback]
