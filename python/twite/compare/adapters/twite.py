"""Twite, with its defaults. Work that an accelerator cannot do is an error."""

import twite

from ..results import CellError, Reason
from . import Run, Setup

VERSION = twite.__version__


def load(setup: Setup) -> Run:
    backend = "vulkan" if setup.backend == "gpu" else setup.backend
    if setup.backend in ("gpu", "nnapi"):
        devices = [device for device in twite.devices() if device.backend == backend]
        setup.require(devices, f"there is no {backend} device; `twite doctor` says why")
        setup.notes.append(f"{devices[0].name} ({devices[0].kind})")
    strict = backend != "cpu"  # Its one fallback is to float32, which the check below reports.
    try:
        model = twite.load(
            setup.path,
            threads=setup.threads,
            backend=backend,
            precision=setup.floats,
            strict=strict,
        )
    except twite.UnsupportedError as error:
        raise CellError(Reason.UNSUPPORTED, str(error)) from error

    def check_precision() -> None:
        """To Twite a precision is only the least that is acceptable."""
        steps = model.placement.steps
        setup.require(any(step.precision.startswith(setup.floats) for step in steps))

    if setup.floats != "f32":
        setup.checks.append(check_precision)
    return lambda inputs: model.run(inputs).values()
