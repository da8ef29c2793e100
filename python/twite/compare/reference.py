"""A model's right answer: that of the runtime which its format was made for."""

from pathlib import Path

from . import arrays, cache, samples
from .device import Arrays, Job
from .local import LocalDevice
from .models import Model
from .results import Cell, CellError, Reason
from .rounds import real_outputs
from .runtimes import RUNTIMES

SECONDS = 1800  # Twite's reference backend is slow.


def expected(model: Model, device: LocalDevice) -> Arrays:
    """From a float file if the model has one. Twite's plain backend is the last resort."""
    kind = min(model.kinds, key=lambda kind: kind.int8)
    own = "pt" if kind.format == "pt2" else kind.format
    judges = [(name, "cpu") for name, r in RUNTIMES.items() if r.formats == (own,)]
    if kind.format in RUNTIMES["twite"].formats:
        judges.append(("twite", "reference"))

    def make(folder: Path) -> None:
        failures = []
        for adapter, backend in judges:
            try:
                python = device.python(adapter, adapter)
                file = model.file(RUNTIMES[adapter].formats, kind.int8)
                cell = Cell(model.name, adapter, backend, "int8" if kind.int8 else "f32", 1)
                inputs = samples.conform(model.inputs, file.inputs)
                job = Job(cell, adapter, (file.path, *file.companions), inputs, SECONDS, python)
                session = device.open(job)
            except CellError as error:
                failures.append(f"{adapter}: {error}")
                continue
            session.close()
            outputs = real_outputs(session.start.outputs or [], file)
            arrays.save(folder / "outputs.npz", [{str(i): y for i, y in enumerate(outputs)}])
            return
        raise CellError(Reason.NO_FILE, "; ".join(failures))

    folder = cache.made(model.folder / f"expected-{cache.digest(calls=[model.inputs])}", make)
    return list(arrays.load(folder / "outputs.npz")[0].values())
