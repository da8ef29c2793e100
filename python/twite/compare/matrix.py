"""From the settings to the cells that are to be measured."""

import itertools
import re
import shutil
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import cache, memory, options
from .accuracy import Labelled, read_folder
from .answers import TOLERANCES
from .arrays import Named
from .device import Device
from .environments import Environments
from .local import LocalDevice
from .models import Model, Workshop, describe
from .options import Option, Values, choice, integer, number, path, suggest, text
from .results import LOCAL, Cell, UsageError
from .rounds import Method
from .runtimes import BACKENDS, FORMATS, PRECISIONS, RUNTIMES, runtime_of
from .suite import BUILT_IN, SUITE

T = TypeVar("T")


def _shape(value: Any) -> tuple[int, ...]:
    sizes = value if isinstance(value, list) else re.split("[x,]", str(value))
    try:
        return tuple(map(integer(1, 2**31), sizes))
    except ValueError:
        raise ValueError(f"expected a shape such as 1x3x224x224, but got {value!r}") from None


MATRIX = [
    Option("models", "the suite's by name, or files", text, list(SUITE), "list", "[NAME=]MODEL"),
    Option(
        "runtimes",
        "ratios are against the first; twite:tflite gives Twite only that format",
        text,
        list(RUNTIMES),
        "list",
        "[NAME=]RUNTIME[:FORMAT]",
    ),
    Option("backends", f"of {', '.join(BACKENDS)}", choice(BACKENDS), ["cpu"], "list", "B"),
    Option("precisions", f"of {', '.join(PRECISIONS)}", choice(PRECISIONS), ["f32"], "list", "P"),
    Option("threads", "counts of threads", integer(1, 1024), [1], "list", "N"),
    Option("devices", "of local, adb, adb:SERIAL, ssh:[USER@]HOST", text, [LOCAL], "list", "D"),
]
INPUTS = [
    Option("shapes", "for inputs whose sizes may change", _shape, None, "table", "INPUT=1x3x8x8"),
    Option("inputs", "a model's own inputs, by name", path, None, "table", "MODEL=FILE.npz"),
    Option("pretrained", "download the suite's published weights", shape="switch"),
    Option("labelled", "for accuracy: has a folder of photos for each class", path, metavar="DIR"),
    Option("labels", "the classes' names, one a line", path, metavar="FILE"),
    Option("mean", "of pixels from 0 to 1", number(-1e6, 1e6), None, "list", "X"),
    Option("std", "of pixels from 0 to 1", number(1e-6, 1e6), None, "list", "X"),
]
METHOD = [
    Option("rounds", "turns for each cell; 6 give an interval", integer(1, 1000), 10, metavar="N"),
    Option("turn", "the length of a turn", number(0.001, 3600), 0.2, metavar="SECONDS"),
    Option("starts", "new processes that time the load", integer(1, 100), 1, metavar="N"),
    Option("tolerances", "of the answers' relative error", number(0, 1e9), None, "table", "P=X"),
    Option("time_limit", "for a load or a run", number(0.01, 86400), 120.0, metavar="SECONDS"),
    Option(
        "memory_limit", "for a process (default: what is free)", integer(1, 10**8), metavar="MB"
    ),
    Option(
        "environments", "other Pythons with runtimes and converters", text, None, "list", "PYTHON"
    ),
    Option("python", "the Python for one runtime", text, None, "table", "RUNTIME=PYTHON"),
    Option("cache", "the folder for the suite and for converted files", path, metavar="DIR"),
]


@dataclass(frozen=True)
class Plan:
    cells: list[Cell]
    models: dict[str, Model]
    adapters: dict[str, str]  # By the label of the runtime.
    formats: dict[str, tuple[str, ...]]  # Likewise: those that it may be given, the best first.
    local: LocalDevice
    devices: dict[str, Device]
    method: Method
    time_limit: float
    cache: Path
    facts: dict[str, Any]  # What a resumed run must have in common with the earlier one.


def _unique(values: list[T]) -> list[T]:
    return list(dict.fromkeys(values))


class _Reader:
    def __init__(self, values: Values) -> None:
        self.values = values

    def fail(self, key: str, message: object) -> UsageError:
        return UsageError(f"{self.values['where'][key]}: {message}")

    def place(self, key: str, name: str) -> Path:
        """Not resolved: a link to a virtual environment's Python is not its target."""
        return Path(self.values["folders"][key], options.path(name)).absolute()

    def is_file(self, key: str, name: str) -> bool:
        try:
            return bool(name) and self.place(key, name).is_file()
        except OSError:
            return False

    def named(self, key: str, entry: str) -> tuple[str, str]:
        """Splits NAME=VALUE, unless the whole is a file's name."""
        name, equals, value = entry.partition("=")
        return (name, value) if name and equals and not self.is_file(key, entry) else ("", entry)

    def python(self, key: str, name: str) -> str:
        """An interpreter, its environment's folder, or a command."""
        place = self.place(key, name)
        for candidate in (place, place / "bin/python", place / "Scripts/python.exe", name):
            if found := shutil.which(str(candidate)):
                return str(Path(found).absolute())
        raise self.fail(key, f"{name} is no Python interpreter or environment")

    def runtimes(self) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
        """Each label's adapter and formats. RUNTIME:FORMAT holds a runtime to one of its own."""
        adapters: dict[str, str] = {}
        formats: dict[str, tuple[str, ...]] = {}
        for entry in self.values["runtimes"]:
            label, adapter = self.named("runtimes", entry)
            label, only = label or Path(adapter).stem, ""
            if adapter.endswith(".py"):
                if not self.is_file("runtimes", adapter):
                    raise self.fail("runtimes", f"there is no file {adapter}")
                adapter = str(self.place("runtimes", adapter))
            else:
                adapter, _, only = adapter.partition(":")
                if adapter not in RUNTIMES:
                    hint = suggest(adapter, RUNTIMES)
                    raise self.fail("runtimes", f"{adapter!r} is unknown; {hint}")
            own = runtime_of(adapter).formats
            if only and only not in own:
                raise self.fail("runtimes", f"{adapter} opens {', '.join(own)}, and not {only!r}")
            again = (f"{label} {count}" for count in itertools.count(2))
            label = next(n for n in itertools.chain([label], again) if n not in adapters)
            adapters[label], formats[label] = adapter, (only,) if only else own
        return adapters, formats

    def labelled(self) -> Labelled | None:
        values = self.values
        for key in ("labels", "mean", "std"):
            if values[key] and not values["labelled"]:
                raise self.fail(key, "it needs a labelled folder")
            if key != "labels" and len(values[key]) not in (0, 1, 3):
                raise self.fail(key, "expected one number, or three")
        if not values["labelled"]:
            return None
        found = read_folder(values["labelled"], values["labels"], values["where"]["labelled"])
        scale = values["mean"] or [0.0], values["std"] or [1.0]
        return Labelled(*found, scale if values["mean"] or values["std"] else None)

    def models(self, workshop: Workshop) -> dict[str, Model]:
        """Files that are given one name are one model."""
        models: dict[str, Model] = {}
        for entry in _unique(self.values["models"]):
            name, source = self.named("models", entry)
            if not name and source in BUILT_IN:
                name, given = source, []
            elif not self.is_file("models", source):
                is_path = name or re.search(r"[./\\]", source)
                hint = "" if is_path else f"; {suggest(source, BUILT_IN)}"
                raise self.fail("models", f"there is no file {source!r}{hint}")
            elif Path(source).suffix[1:].lower() not in FORMATS:
                raise self.fail("models", f"{source} does not end in .{', .'.join(FORMATS)}")
            else:
                given = [describe(self.place("models", source))]
                stem = Path(source).stem
                name = name or (source if stem in models else stem)
            if name not in models:
                models[name] = Model(name, workshop, given)
            elif not given or not models[name].given:
                raise self.fail("models", f"{name} names both a file and a model of the suite")
            elif any(file.kind == given[0].kind for file in models[name].given):
                raise self.fail("models", f"{name} already has {given[0].kind}")
            else:
                models[name].given += given
        self._give_inputs(models)
        return models

    def _arrays(self, name: str, file: Path) -> Named:
        try:
            loaded = np.load(file)
            if isinstance(loaded, np.ndarray):
                return {"input": loaded}
            with loaded:
                return dict(loaded)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            why = getattr(error, "strerror", None) or "it is no .npz or .npy file of numbers"
            raise UsageError(f"{self.values['where']['inputs']}.{name}: {file}: {why}") from None

    def _give_inputs(self, models: dict[str, Model]) -> None:
        own = {name: model for name, model in models.items() if model.given}
        for name, file in self.values["inputs"].items():
            if name not in own:
                raise self.fail("inputs", f"{name!r} is not one of your files among the models")
            own[name].given_inputs = self._arrays(name, file)
        shapes, used = self.values["shapes"], set()
        for model in own.values():
            specs = next((file.inputs for file in model.given if file.inputs is not None), None)
            names = shapes if specs is None else [spec.name for spec in specs]
            model.shapes = {name: shapes[name] for name in names if name in shapes}
            used |= set(model.shapes)
        for name in shapes.keys() - used:
            raise self.fail("shapes", f"none of your files has an input {name!r}")


def _precisions(model: Model, wanted: list[str]) -> list[str]:
    """A model that is given only in quantized form has no float cells."""
    return ["int8"] if all(kind.int8 for kind in model.kinds) else _unique(wanted)


def _identity(adapter: str, python: str | None, formats: tuple[str, ...]) -> str:
    """An adapter of the user's own goes by its text too."""
    own = [] if adapter in RUNTIMES else [Path(adapter).read_bytes()]
    return cache.digest(adapter, python, formats, *own)


def make_plan(values: Values, others: list[Device]) -> Plan:
    reader = _Reader(values)
    adapters, formats = reader.runtimes()
    for label in values["python"].keys() - adapters.keys():
        raise reader.fail(
            "python", f"{label!r} is not among the runtimes; {suggest(label, adapters)}"
        )
    pythons = {label: reader.python("python", name) for label, name in values["python"].items()}
    environments = Environments([reader.python("environments", n) for n in values["environments"]])
    limit = values["memory_limit"] * 10**6 if values["memory_limit"] else memory.available()
    labelled, folder = reader.labelled(), (values["cache"] or cache.default_folder()).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise reader.fail("cache", f"{folder}: {error.strerror}") from None
    models = reader.models(Workshop(folder, environments, values["pretrained"], labelled, limit))
    local = LocalDevice(environments, pythons, limit)
    devices = {d.name: d for d in [*[local] * (LOCAL in values["devices"]), *others]}
    cells = [
        Cell(name, label, backend, precision, threads, device)
        for device in devices
        for backend in _unique(values["backends"])
        for threads in _unique(values["threads"])
        for name, model in models.items()
        for precision in _precisions(model, values["precisions"])
        for label in adapters
    ]
    for name in values["tolerances"].keys() - TOLERANCES.keys():
        raise reader.fail("tolerances", f"{name!r} is unknown; {suggest(name, PRECISIONS)}")
    tolerances = TOLERANCES | values["tolerances"]
    method = Method(values["rounds"], values["turn"], values["starts"], tolerances)
    facts = asdict(method) | {
        "models": {name: model.identity for name, model in models.items()},
        "runtimes": {n: _identity(a, pythons.get(n), formats[n]) for n, a in adapters.items()},
        "labelled": labelled and cache.digest(labelled),
    }
    seconds = values["time_limit"]
    return Plan(cells, models, adapters, formats, local, devices, method, seconds, folder, facts)
