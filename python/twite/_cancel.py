"""Stopping long work from another thread."""

from . import _native
from ._errors import InvalidArgumentError


class CancelToken:
    """Stops the calls that were given it as `cancel`. Any thread may use it."""

    def __init__(self) -> None:
        self._native = _native.Canceller()

    def cancel(self) -> None:
        """From now on, work under this token ends with `CancelledError`."""
        self._native.cancel()

    @property
    def cancelled(self) -> bool:
        """Whether `cancel` has been called."""
        return self._native.cancelled()


def canceller(token: object) -> _native.Canceller | None:
    """A `cancel` argument as the native module takes it."""
    if token is None:
        return None
    if isinstance(token, CancelToken):
        return token._native
    raise InvalidArgumentError(f"cancel must be a twite.CancelToken, not {type(token).__name__}")
