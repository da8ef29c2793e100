"""Loading and running models."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Path, count, file_path, named_shapes, names, optional_seed, seconds
from ._cancel import CancelToken, canceller
from ._descriptions import ModelInfo, Report, Spec, as_bfloat16, make_info, make_report
from ._errors import InvalidArgumentError
from ._inputs import Arrays, Binder
from ._loading import File, Loading, Source, encode
from ._state import State

Inputs = ArrayLike | Mapping[str, Any] | Sequence[Any]


class _AliasedOutputs(dict[str, NDArray[Any]]):
    """Outputs that their aliases find too."""

    __slots__ = ("names",)
    names: dict[str, str]

    def __missing__(self, alias: str) -> NDArray[Any]:
        if alias not in self:
            raise KeyError(alias)
        return self[self.names[alias]]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or (
            isinstance(key, str) and super().__contains__(self.names.get(key))
        )

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 - this is get


class Model:
    """A model that `load` made ready to run. Any number of threads may use it at once."""

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        fields = native.info()
        self._info = make_info(fields)
        self._binder = Binder(self._info.inputs)
        self._bfloat16_outputs = [name for name, dtype, *_ in fields[4] if dtype == "bfloat16"]
        self._names_by_alias = {spec.alias: spec.name for spec in self.outputs if spec.alias}

    @property
    def info(self) -> ModelInfo:
        """What the file says about the model."""
        return self._info

    @property
    def inputs(self) -> tuple[Spec, ...]:
        """What the model takes, in the file's order."""
        return self._info.inputs

    @property
    def outputs(self) -> tuple[Spec, ...]:
        """What the model gives, in the file's order."""
        return self._info.outputs

    @property
    def placement(self) -> Report:
        """Which backend runs which step, and why any fell back. `str()` gives a table."""
        return make_report(self._native.placement())

    def await_backend(self, *, timeout: float | None = None) -> None:
        """Waits until "auto" has chosen, which it starts to do after the first run.

        It returns at once before that run, and with any other backend. After `timeout` seconds the
        wait ends with `TimedOutError`, and the trials go on.
        """
        self._native.await_backend(seconds(timeout))

    def new_state(self, pairs: Mapping[str, str] | None = None) -> State:
        """Makes a state for `run`, which holds the model's caches, buffers and random stream.

        `pairs` maps further inputs, each to the output that is its next value.
        """
        if not isinstance(pairs, Mapping | None):
            raise InvalidArgumentError(f"pairs must map inputs' names to outputs', not {pairs!r}")
        native = self._native.new_state({str(k): str(v) for k, v in (pairs or {}).items()})
        held = {name for name, *_ in native.specs()}
        return State(native, Binder(self.inputs, supplied=held))

    def run(
        self,
        inputs: Inputs | None = None,
        *,
        state: State | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
        dequantize: bool = False,
    ) -> dict[str, NDArray[Any]]:
        """Runs the model, and returns its outputs by name, in the file's order.

        `inputs` maps names to arrays, and may be nested. A lone array serves for a model with one
        input. An array is never cast; Python's own numbers take the input's type if they fit it.
        A quantized input also takes floats, and quantizes them. A quantized output has the file's
        integers, or with `dequantize` the real numbers that they stand for, as float32.
        What `state` holds is neither passed nor returned, and a failed run leaves it unchanged.
        After `timeout` seconds the run ends with `TimedOutError`. `cancel` ends it too.
        """
        # A tiny model runs in the time of a few calls.
        if state is None and timeout is None and cancel is None:
            outputs = self._native.run(inputs, self._binder.bind, None, None, None)
        else:
            stops = seconds(timeout), canceller(cancel)
            outputs = self._native.run(inputs, *self._binding(state), *stops)
        for name in self._bfloat16_outputs:
            if name in outputs:
                outputs[name] = as_bfloat16(name, outputs[name])
        if dequantize:
            for spec in self.outputs:
                if spec.quantization and spec.name in outputs:
                    outputs[spec.name] = spec.quantization.dequantize(outputs[spec.name])
        if not self._names_by_alias:
            return outputs
        aliased = _AliasedOutputs(outputs)
        aliased.names = self._names_by_alias
        return aliased

    def profile(
        self,
        inputs: Inputs | None = None,
        *,
        state: State | None = None,
        timeout: float | None = None,
    ) -> Report:
        """Runs the model once, and returns the cost of each step. `str()` gives a table."""
        return make_report(self._native.profile(inputs, *self._binding(state), seconds(timeout)))

    def _binding(self, state: object) -> tuple[Callable[[object], Arrays], _native.State | None]:
        if state is None:
            return self._binder.bind, None
        if isinstance(state, State):
            return state._call_binder.bind, state._native
        raise InvalidArgumentError(
            f"a state comes from new_state(), but got {type(state).__name__}"
        )

    def with_head(
        self, classes: int, *, output: str | None = None, on_top: bool = False, seed: int = 0
    ) -> "Model":
        """A new model, whose last dense layer or convolution is an untrained one for `classes`.

        It gives logits, as its only output. The new weights are "head.weight" and "head.bias".

        Args:
            classes: How many outputs the head has.
            output: The output that gets the head. The default is the first.
            on_top: Replaces nothing, but takes the output for features, and adds a dense layer.
            seed: For the head's first weights.
        """
        native = _native.with_head(
            self._native,
            count("classes", classes),
            None if output is None else str(output),
            bool(on_top),
            count("the seed", seed, 2**64),
        )
        return Model(native)

    def read_attached_file(self, name: str) -> bytes:
        """The content of one of `info.attached_files`."""
        return self._native.read_attached_file(str(name))

    def export(
        self,
        path: Path,
        *,
        shapes: Mapping[str, Iterable[int]] | None = None,
        constants: Mapping[str, Any] | None = None,
        keep_state: bool = True,
        external_data: bool = False,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> None:
        """Writes the model as ONNX. A failure or a kill leaves what was at `path` before.

        Args:
            path: It may not hold a model or weights of another format.
            shapes: Fixes those of some inputs, by name.
            constants: Values for inputs that the file then no longer takes.
            keep_state: Makes each buffer that the model changes an input NAME, which may be left
                out, and an output NAME.next.
            external_data: Puts the weights in `path` + ".data", as always happens past 2 GB.
            timeout: After so many seconds it ends with `TimedOutError`.
            cancel: Lets another thread end it with `CancelledError`.
        """
        options = {
            "shapes": named_shapes(shapes),
            "constants": {} if constants is None else self._binder.bind(constants),
            "keep_state": bool(keep_state),
            "external_data": bool(external_data),
        }
        file = file_path("the file", path)
        _native.export(self._native, file, options, seconds(timeout), canceller(cancel))

    def close(self) -> None:
        """Cancels the calls in other threads, waits for them, and frees the model."""
        self._native.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        inputs, outputs = ([spec.name for spec in specs] for specs in (self.inputs, self.outputs))
        return f"<twite.Model {self._info.format}: {inputs} -> {outputs}>"


def load(
    source: Source,
    second: File | None = None,
    *,
    threads: int = 0,
    backend: str = "cpu",
    precision: str = "f32",
    strict: bool = False,
    data_folder: Path | None = None,
    disable_optimizations: Iterable[str] = (),
    seed: int | None = None,
    signature: str | None = None,
    device: str | None = None,
    cache_folder: Path | None = None,
    driver_timeout: float | None = None,
    timeout: float | None = None,
    cancel: CancelToken | None = None,
) -> Model:
    """Opens a model from a path, or from the bytes of its file.

    Args:
        source: The format is recognised by content. A Caffe2 model is the folder of its init net
            and its predict net, or a tuple of the two in either order.
        second: The other Caffe2 net, if `source` is one.
        threads: 0 means one for each big core.
        backend: "cpu", "vulkan", "nnapi", "reference" or "auto".
        precision: The least that is acceptable: "f32", "f16" or "bf16".
        strict: Makes work that the backend cannot do an error, and does not move it to the CPU.
        data_folder: Where external weights are, if not beside the model.
        disable_optimizations: Names to turn off, to isolate a fault.
        seed: Makes random operators repeatable.
        signature: One of `info.signatures`, such as a .pte's method, if not the default.
        device: The name of one of `devices()`, or a part of it, if not the backend's best.
        cache_folder: Where an accelerator's compiled code and the choices of "auto" are kept, or ""
            for nowhere. The default is TWITE_CACHE_FOLDER, or "twite" in the user's cache folder.
        driver_timeout: The seconds that one wait for a driver may last, if not 30.
        timeout: The seconds after which the load ends with `TimedOutError`.
        cancel: Ends the load from another thread.
    """
    loading = Loading(
        threads=count("threads", threads, 2**31),
        backend=str(backend),
        precision=str(precision),
        strict=bool(strict),
        data_folder=b"" if data_folder is None else file_path("data_folder", data_folder),
        disable_optimizations=names("disable_optimizations", disable_optimizations),
        seed=optional_seed(seed),
        signature="" if signature is None else str(signature),
        device="" if device is None else str(device),
        cache_folder=None if cache_folder is None else file_path("cache_folder", cache_folder),
        driver_timeout=seconds(driver_timeout),
    )
    native = _native.Model(*encode(source, second), loading, seconds(timeout), canceller(cancel))
    return Model(native)


def inspect(
    source: Source, second: File | None = None, *, signature: str | None = None
) -> ModelInfo:
    """Describes a model without compiling it, even one that Twite cannot run."""
    loading = Loading(threads=1, lazy=True, signature="" if signature is None else str(signature))
    native = _native.Model(*encode(source, second), loading)
    return make_info(native.info())


def isa() -> str:
    """The instruction set that the cpu backend uses here. TWITE_ISA caps it.

    On x86-64 it is "sse2", "avx2", "avxvnni", "avx512" or "avx512vnni", and on Arm "neon",
    "dotprod" or "i8mm".
    """
    return _native.isa()


def supported_operators(format: str) -> tuple[str, ...]:
    """The operators that Twite imports from a format, such as "onnx", sorted."""
    return _native.supported_operators(str(format))
