"""A model of the matrix: its inputs, and its file in each format, which is made on demand."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from .. import Error, ModelInfo, Spec, inspect
from . import arrays, cache, samples
from .accuracy import Labelled
from .arrays import Named
from .converters import sums_saturate
from .environments import Environments
from .process import Child
from .results import CellError, Reason
from .runtimes import DESCRIBED, Conversion, Kind, Route, routes
from .suite import BUILT_IN

RECIPE = 1  # Goes up when the suite or the seeded inputs change, which outdates the cache.
SAMPLES = 4
CALIBRATION_PHOTOS = 32
CONVERSION_SECONDS = 3600


@dataclass(frozen=True)
class Workshop:
    """What all models share."""

    cache: Path
    environments: Environments
    pretrained: bool = False
    labelled: Labelled | None = None
    memory_limit: int | None = None


@dataclass(frozen=True)
class File:
    path: Path
    kind: Kind
    # Its own, or those of what it was made from. None if nothing tells.
    inputs: tuple[Spec, ...] | None = None
    outputs: tuple[Spec, ...] = ()
    companions: tuple[Path, ...] = ()


def _companions(path: Path) -> tuple[Path, ...]:
    """The files of weights that belong beside it, or in a folder there."""
    if path.suffix in (".xml", ".param"):
        names = [path.with_suffix(".bin").name]
    elif path.suffix == ".onnx" and path.stat().st_size < 1 << 26:
        # The entries with the key "location" of tensors' external data, in protobuf's encoding.
        found = re.finditer(rb"\x0a\x08location\x12([\x01-\x7f])", data := path.read_bytes())
        names = [data[m.end() : m.end() + m[1][0]].decode(errors="replace") for m in found]
    else:
        names = [path.name + ".weight"]
    below = (name for name in map(Path, names) if not name.anchor and ".." not in name.parts)
    beside = (path.parent / name for name in dict.fromkeys(below))
    return tuple(file for file in beside if file.is_file())


def _is_quantized(info: ModelInfo) -> bool:
    uses = [use.name.lower() for use in info.operators]
    return (
        any(spec.quantization for spec in info.inputs)
        or any(re.search(r"qlinear|integer|nbits|quantizelinear|xnnconvert", name) for name in uses)
        # Sparse weights are small too.
        or (info.parameter_bytes < 1.8 * info.parameter_count and "densify" not in uses)
    )


def describe(path: Path, like: File | None = None, kind: Kind | None = None) -> File:
    """A file that Twite cannot read is taken to be quantized if its name has "int8"."""
    format_ = path.suffix[1:].lower()
    if format_ in DESCRIBED:
        try:
            info = inspect(path)
        except Error:
            pass  # Its runtimes will say what is wrong.
        else:
            inputs = tuple(spec for spec in info.inputs if not spec.fixed)
            kind = kind or Kind(format_, _is_quantized(info))
            return File(path, kind, inputs, info.outputs, _companions(path))
    kind = kind or Kind(format_, "int8" in path.name)
    specs = (like.inputs, like.outputs) if like else (None, ())
    return File(path, kind, *specs, _companions(path))


@dataclass
class Model:
    name: str
    workshop: Workshop
    given: list[File] = field(default_factory=list)  # Empty for one of the suite.
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    given_inputs: Named | None = None
    _files: dict[Route | Kind, File | CellError] = field(default_factory=dict)

    @property
    def is_seeded(self) -> bool:
        return not self.given and not self.workshop.pretrained

    @cached_property
    def kinds(self) -> list[Kind]:
        """Those that it has before any conversion. The first is the source of the reference."""
        return [file.kind for file in self.given] or [Kind("pt2"), Kind("onnx")]

    @cached_property
    def specs(self) -> tuple[Spec, ...]:
        if not self.given:
            network = BUILT_IN[self.name]
            dtype = np.dtype(network.dtype)
            return tuple(Spec(name, dtype, network.shape, False) for name in network.inputs)
        for file in self.given:
            if file.inputs is not None:
                return file.inputs
        if self.given_inputs is not None:
            return tuple(Spec(n, x.dtype, x.shape, False) for n, x in self.given_inputs.items())
        if self.shapes:
            return tuple(Spec(n, np.dtype("f4"), s, False) for n, s in self.shapes.items())
        path = self.given[0].path
        try:
            inspect(path)
        except Error as error:
            if self.kinds[0].format in DESCRIBED:
                raise CellError(Reason.NO_FILE, str(error)) from None
        raise CellError(Reason.NO_FILE, f"the inputs of {path.name} need --shapes or --inputs")

    def _sample(self, seed: int) -> Named:
        """In real numbers."""
        if self.given_inputs is None:
            made = samples.seeded(self.specs, self.shapes, seed)
        else:
            made = samples.conform(self.given_inputs, self.specs)
        return {spec.name: samples.real(made[spec.name], spec) for spec in self.specs}

    @cached_property
    def inputs(self) -> Named:
        """What is timed and checked."""
        return self._sample(0)

    @property
    def notes(self) -> list[str]:
        """Names each input with a size that nobody chose, other than its batch."""
        return [
            f"{spec.name} is {'x'.join(map(str, self.inputs[spec.name].shape))}: see --shapes"
            for spec in (self.specs if self.given_inputs is None else ())
            if spec.name not in self.shapes and str in map(type, (spec.shape or ())[1:])
        ]

    @cached_property
    def _samples(self) -> list[Named]:
        return [self._sample(seed) for seed in range(SAMPLES)]

    def photos(self, most: int | None = None) -> Sequence[tuple[Named, int]]:
        """The labelled folder as this model's inputs. Empty if they do not fit it."""
        if not self.workshop.labelled or len(self.specs) != 1:
            return []
        usual = BUILT_IN[self.name].mean_and_std if not self.given else None
        return self.workshop.labelled.fitted(self.specs[0], self.inputs, usual, most)

    @cached_property
    def _calibration(self) -> list[Named]:
        photos = [] if self.is_seeded else self.photos(CALIBRATION_PHOTOS)
        return [self.inputs, *(call for call, _ in photos)] if photos else self._samples

    @cached_property
    def identity(self) -> str:
        """Changes with the model's files and its inputs."""
        paths = [path for file in self.given for path in (file.path, *file.companions)]
        stamps = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in paths]
        if not self.given:  # Seeded values may differ in their last bit between NumPy's versions.
            return cache.digest(RECIPE, self.name, self.workshop.pretrained)
        given = [self.given_inputs] if self.given_inputs else []
        return cache.digest(RECIPE, stamps, self.shapes, calls=given)

    @property
    def folder(self) -> Path:
        return (
            self.workshop.cache / f"{re.sub(r'[^A-Za-z0-9_]', '_', self.name)[:40]}-{self.identity}"
        )

    def _make(
        self,
        path: Path,
        function: str,
        modules: tuple[str, ...],
        calls: Callable[[], list[Named]],
        *first: object,
    ) -> None:
        """Has `function` write `path`, unless that is in the cache."""

        def make(folder: Path) -> None:
            python = self.workshop.environments.find(modules)
            module, name = function.rsplit(".", 1)
            target, doing = folder / path.name, f"making a .{path.suffix[1:]} file"
            with Child(python, module, self.workshop.memory_limit) as child:
                arrays.save(child.folder / "samples.npz", calls())
                arguments = [*first, str(target), "samples.npz"]
                try:
                    child.call(name, *arguments, seconds=CONVERSION_SECONDS, doing=doing)
                    if not target.exists():
                        raise CellError(Reason.CRASHED, child.last_words())
                except CellError as error:
                    reason = Reason.NO_FILE if error.reason is Reason.CRASHED else error.reason
                    raise CellError(
                        reason, f"{modules[0]} failed at {doing}: {error.detail}"
                    ) from None

        cache.made(path.parent, make)

    def _original(self, kind: Kind) -> File:
        if self.given:
            return next(file for file in self.given if file.kind == kind)
        path = self.folder / "source/model.pt2"
        modules = ("torch", "onnx", BUILT_IN[self.name].library)
        first = self.name, self.workshop.pretrained
        self._make(path, "suite.networks.export", modules, lambda: self._samples, *first)
        return describe(path.with_suffix(f".{kind.format}"), kind=kind)

    def _converted(self, route: Route) -> File:
        step: Conversion = route[-1]
        source = self._file(route[:-1] or step.source)
        name = "-".join([route[0].source.format, *(each.label for each in route)])
        if step.target.int8:
            photos = self._calibration if self._calibration is not self._samples else []
            name += f"-int8-{cache.digest([each.function for each in route], calls=photos)}"
            name += "-x86" * sums_saturate()  # Machines of both kinds may share a cache.
        path = self.folder / name / f"model.{step.target.format}"

        def calls() -> list[Named]:
            chosen = self._calibration if step.target.int8 else [self.inputs]
            return [samples.conform(call, source.inputs) for call in chosen]

        self._make(path, f"converters.{step.function}", step.modules, calls, str(source.path))
        return describe(path, source, step.target)

    def _file(self, key: Route | Kind) -> File:
        """A failure is remembered too, so that it costs its time once."""
        if key not in self._files:
            try:
                made = self._original(key) if isinstance(key, Kind) else self._converted(key)
                self._files[key] = made
            except CellError as error:
                self._files[key] = error
        if isinstance(file := self._files[key], CellError):
            raise file
        return file

    def file(self, formats: Sequence[str], int8: bool) -> File:
        """In the first of `formats` among those that are the fewest conversions away."""
        wanted = [Kind(format_, int8) for format_ in formats]
        ways = [(route, kind) for kind in wanted for route in routes(set(self.kinds), kind)]
        errors = []
        for route, kind in sorted(ways, key=lambda way: len(way[0])):
            try:
                return self._file(route or kind)
            except CellError as error:
                errors.append(error)
                if error.reason is not Reason.NOT_INSTALLED:
                    break
        have = " or ".join(map(str, self.kinds))
        raise (
            errors or [CellError(Reason.NO_FILE, f"nothing here makes {wanted[0]} from {have}")]
        )[0]
