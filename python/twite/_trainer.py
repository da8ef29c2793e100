"""Training a model."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Path, count, file_path, integer, names, optional_seed, real, seconds
from ._cancel import CancelToken, canceller
from ._descriptions import Report, Spec, make_report, make_specs
from ._errors import InvalidArgumentError, InvalidInputError, NotFiniteError
from ._inputs import bind_targets, bind_weights
from ._model import Inputs, Model
from ._optimizers import Adam, Optimizer, Schedule, optimizer_fields, schedule_fields
from ._progress import Epoch, Evaluation, FitProgress


class Trainer:
    """Trains its own float32 copy of a model's weights. Calls from several threads take turns.

    A call that fails leaves the weights and the optimizer as they were after the last whole step.

    Args:
        model: It does not change, and may be closed first.
        loss: "cross_entropy", "binary_cross_entropy", "mse", "huber", or "output" for the mean of
            an output, with no targets. The cross-entropies take logits, or what goes into the
            model's last softmax or sigmoid.
        optimizer: An `SGD`, an `Adam` or an `AdamW`. The default is `Adam()`.
        trainable: Patterns of the weights to train, with `*` and `?`. One that starts with `!`
            takes its matches out again. The default is all parameters.
        output: The output that the loss is computed from. The default is the first.
        huber_delta: Where Huber's loss turns from a square into a line. The default is 1.
        class_axis: The default is the last, or 1 where only that fits or the output is an image.
        ignored_label: Positions with this label, such as padding, take no part in the loss.
        label_smoothing: The share of each target that is spread over all classes.
        batch_axis: Where the first input has its examples. The default is 0, or 1 for a model
            that is seen to take sequences first.
        schedule: How the learning rate falls after the warm-up.
        warmup: Over this many updates the learning rate first rises evenly.
        clip_norm: The gradient is scaled down to this norm, taken over all weights.
        clip_value: Each of its elements is then clamped to this.
        accumulation: The weights are updated once in this many steps, by the mean gradient.
        dropout: "train", "frozen", or "auto" for as the model was exported.
        batch_norm: The same. One whose scale and bias are frozen stays frozen.
        seed: For dropout and shuffling. The default is the model's seed, or else 0.
        threads: 0 means as many as the model has.
    """

    def __init__(
        self,
        model: Model,
        loss: str = "cross_entropy",
        optimizer: Optimizer | None = None,
        trainable: Iterable[str] | None = None,
        *,
        output: str | None = None,
        huber_delta: float | None = None,
        class_axis: int | None = None,
        ignored_label: int | None = None,
        label_smoothing: float | None = None,
        batch_axis: int | None = None,
        schedule: Schedule | None = None,
        warmup: int = 0,
        clip_norm: float | None = None,
        clip_value: float | None = None,
        accumulation: int = 1,
        dropout: str = "auto",
        batch_norm: str = "auto",
        seed: int | None = None,
        threads: int = 0,
    ) -> None:
        if not isinstance(model, Model):
            raise InvalidArgumentError(
                "a trainer takes a model, from twite.load() or Network.build(), "
                f"but got {type(model).__name__}"
            )
        patterns = () if trainable is None else names("trainable", trainable)
        if trainable is not None and not patterns:
            raise InvalidArgumentError("trainable is empty: leave it out to train all parameters")
        options = {
            "loss": str(loss),
            "optimizer": optimizer_fields(Adam() if optimizer is None else optimizer),
            "trainable": patterns,
            "output": None if output is None else str(output),
            "huber_delta": _if_given(real, "huber_delta", huber_delta),
            "class_axis": None if class_axis is None else integer("class_axis", class_axis, 32),
            "ignored_label": _if_given(integer, "ignored_label", ignored_label),
            "label_smoothing": _if_given(real, "label_smoothing", label_smoothing),
            "batch_axis": None if batch_axis is None else integer("batch_axis", batch_axis, 32),
            "schedule": schedule_fields(schedule),
            "warmup": count("warmup", warmup),
            "clip_norm": _if_given(real, "clip_norm", clip_norm) or 0.0,
            "clip_value": _if_given(real, "clip_value", clip_value) or 0.0,
            "accumulation": count("accumulation", accumulation),
            "dropout": str(dropout),
            "batch_norm": str(batch_norm),
            "seed": optional_seed(seed),
            "threads": count("threads", threads, 2**31),
        }
        self._native = _native.Trainer(model._native, options, model._binder.bind, bind_targets)
        self._trainable = make_specs(self._native.trainable())
        self._loss = str(loss)

    @property
    def trainable(self) -> tuple[Spec, ...]:
        """The weights that it trains, in the file's order."""
        return self._trainable

    @property
    def steps(self) -> int:
        """The steps that it has made."""
        return self._native.steps()

    @property
    def epochs(self) -> int:
        """The epochs that `fit` has finished."""
        return self._native.epochs()

    @property
    def learning_rate(self) -> float:
        """The rate of the next update, with the schedule applied."""
        return self._native.learning_rate()

    def set_learning_rate(self, rate: float) -> None:
        """Sets the rate that the schedule multiplies."""
        self._native.set_learning_rate(real("the learning rate", rate))

    def step(
        self,
        inputs: Inputs | None,
        targets: ArrayLike | None = None,
        *,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> float:
        """Learns from one batch, and returns its loss from before the update.

        `inputs` are as for `Model.run`. `targets` are integer labels, with the output's shape
        without the classes, or else numbers of any type in the output's shape.
        """
        if timeout is None and cancel is None:  # A tiny step takes the time of a few calls.
            return self._native.step(inputs, targets, None, None)
        return self._native.step(inputs, targets, seconds(timeout), canceller(cancel))

    def profile(
        self,
        inputs: Inputs | None,
        targets: ArrayLike | None = None,
        *,
        timeout: float | None = None,
    ) -> Report:
        """Makes one step, and returns the cost of its parts. `str()` gives a table."""
        return make_report(self._native.profile(inputs, targets, seconds(timeout)))

    def gradients(
        self,
        inputs: Inputs | None,
        targets: ArrayLike | None = None,
        *,
        timeout: float | None = None,
    ) -> dict[str, NDArray[Any]]:
        """What `step` would compute, before clipping, by each weight's name. Nothing changes."""
        return self._native.gradients(inputs, targets, seconds(timeout))

    def fit(
        self,
        inputs: Inputs,
        targets: ArrayLike | None = None,
        *,
        epochs: int = 1,
        batch_size: int = 32,
        shuffle: bool = True,
        validation: tuple[Inputs, ArrayLike | None] | None = None,
        callback: Callable[[FitProgress], object] | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> list[Epoch]:
        """Steps through all examples, and returns the history of the epochs that it finished.

        Ctrl-C ends it between two batches. An epoch that was stopped in any way, also before a
        checkpoint, goes on where it was, and counts as the first.

        Args:
            inputs: The examples lie along the batch axis.
            targets: One for each example.
            epochs: How often it goes through them.
            batch_size: An epoch's last batch may be smaller.
            shuffle: Whether each epoch has a new order.
            validation: Inputs and targets to evaluate after each epoch.
            callback: Called after each batch. It ends the fit by returning True, and what it
                raises comes through. It may evaluate, take a snapshot, save and close.
            timeout: After these seconds the fit ends with `TimedOutError`.
            cancel: Ends it with `CancelledError`.
        """
        if callback is not None and not callable(callback):
            raise InvalidArgumentError(f"the callback must be a function, not {callback!r}")
        if validation is not None and not (isinstance(validation, tuple) and len(validation) == 2):
            raise InvalidArgumentError("validation must be a tuple of the inputs and the targets")
        history: list[Epoch] = []

        def report(*fields: Any) -> bool:
            now = FitProgress(*fields)
            if now.ends_epoch:
                if validation is not None:
                    try:
                        result = self.evaluate(*validation, batch_size=batch_size, cancel=cancel)
                    except (InvalidInputError, NotFiniteError) as error:
                        raise type(error)(f"the validation data: {error}") from None
                    now = dataclasses.replace(now, validation=result)
                history.append(Epoch(now.epoch, now.mean_loss, now.learning_rate, now.validation))
            return callback is not None and bool(callback(now))

        self._native.fit(
            inputs,
            targets,
            count("epochs", epochs),
            count("batch_size", batch_size),
            bool(shuffle),
            report,
            callback is not None,
            seconds(timeout),
            canceller(cancel),
        )
        return history

    def evaluate(
        self,
        inputs: Inputs,
        targets: ArrayLike | None = None,
        *,
        batch_size: int = 32,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> Evaluation:
        """The mean loss and the accuracy over all examples, with dropout and batch norm frozen."""
        loss, accuracy = self._native.evaluate(
            inputs, targets, count("batch_size", batch_size), seconds(timeout), canceller(cancel)
        )
        return Evaluation(loss, None if math.isnan(accuracy) else accuracy)

    def weights(self) -> dict[str, NDArray[Any]]:
        """Copies of all that training changes, batch norm's running statistics among them."""
        return self._native.weights()

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Sets some of those: all that are given, or none. The optimizer's state stays."""
        self._native.set_weights(bind_weights(weights))

    def snapshot(self) -> Model:
        """A new model with the weights as they are now. Another thread may be in `fit`."""
        return Model(self._native.snapshot())

    def export(self, path: Path) -> None:
        """Writes a snapshot as ONNX."""
        self._native.export(file_path("the file", path))

    def save(self, path: Path) -> None:
        """Writes a checkpoint, as safetensors. A failure or a kill leaves what was at `path`."""
        self._native.save(file_path("the checkpoint", path))

    def restore(self, path: Path) -> None:
        """Goes on as the saved trainer would have, if this one has its model and its options."""
        self._native.restore(file_path("the checkpoint", path))

    def close(self) -> None:
        """Cancels the calls in other threads, waits for them, and frees the trainer.

        From a callback, it cancels that fit, and the trainer is freed when the fit has ended.
        """
        self._native.close()

    def __enter__(self) -> "Trainer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<twite.Trainer {self._loss}: {len(self._trainable)} trainable weights>"


def _if_given(check: Callable[[str, Any], float], what: str, value: object) -> float | None:
    return None if value is None else check(what, value)
