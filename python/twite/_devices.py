"""The processors that the vulkan and nnapi backends run on."""

from dataclasses import dataclass
from typing import Literal

from . import _native


@dataclass(frozen=True)
class Device:
    """An accelerator. `load` takes its `backend`, and its `name` as `device`."""

    backend: str
    name: str
    kind: Literal["gpu", "dsp", "npu", "software", "other"]
    """A driver that computes on the CPU is "software", and "auto" never picks one."""
    driver: str


def devices() -> tuple[Device, ...]:
    """Each backend's devices, the best first. `doctor` says why a backend has none."""
    return tuple(Device(*fields) for fields in _native.devices())
