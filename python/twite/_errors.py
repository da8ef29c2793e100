"""One exception for each status of the C interface."""


class Error(Exception):
    """Any failure of Twite. `status` is the C interface's word for its kind."""

    status: str


class InvalidArgumentError(Error, ValueError):
    """The call itself is wrong: a bad option, or a closed model."""

    status = "invalid_argument"


class FileError(Error, OSError):
    """A file is missing, unreadable, or changed while in use."""

    status = "file"


class InvalidModelError(Error):
    """The file is damaged, or is not a model."""

    status = "invalid_model"


class UnsupportedError(Error):
    """A sound model needs something that Twite lacks."""

    status = "unsupported"


class InvalidInputError(Error, ValueError):
    """An input's name, type, shape or value does not fit."""

    status = "invalid_input"


class OutOfMemoryError(Error, MemoryError):
    """The device's memory, or the limit that was set on it, does not suffice."""

    status = "out_of_memory"


class LimitExceededError(Error):
    """A limit was passed, such as one of `set_limit`."""

    status = "limit_exceeded"


class CancelledError(Error):
    """The call's token was cancelled, or its object was closed during the call."""

    status = "cancelled"


class TimedOutError(Error, TimeoutError):
    """The call's timeout passed."""

    status = "timed_out"


class InternalError(Error):
    """A fault in Twite. Please report it."""

    status = "internal"


class NotFiniteError(Error, ArithmeticError):
    """A loss, gradient, reward or observation is infinite or NaN. Nothing was learned from it."""

    status = "not_finite"


class InvalidCheckpointError(Error):
    """Saved training is damaged, or is another model's."""

    status = "invalid_checkpoint"


BY_STATUS: dict[str, type[Error]] = {kind.status: kind for kind in Error.__subclasses__()}

# Tracebacks show the public name.
for _kind in (Error, *BY_STATUS.values()):
    _kind.__module__ = "twite"
