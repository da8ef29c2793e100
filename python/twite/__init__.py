"""Twite opens the model file that you already have, and runs it.

model = twite.load("net.onnx")
outputs = model.run({"image": array})
"""

from . import _native
from ._cancel import CancelToken
from ._descriptions import ModelInfo, OperatorUse, Report, Spec, Step
from ._errors import (
    CancelledError,
    Error,
    FileError,
    InternalError,
    InvalidArgumentError,
    InvalidCheckpointError,
    InvalidInputError,
    InvalidModelError,
    LimitExceededError,
    NotFiniteError,
    OutOfMemoryError,
    TimedOutError,
    UnsupportedError,
)
from ._model import Model, inspect, isa, load, set_memory_limit, supported_operators
from ._network import Network
from ._state import State

__version__: str = _native.version()

__all__ = [
    "CancelToken",
    "CancelledError",
    "Error",
    "FileError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidCheckpointError",
    "InvalidInputError",
    "InvalidModelError",
    "LimitExceededError",
    "Model",
    "ModelInfo",
    "Network",
    "NotFiniteError",
    "OperatorUse",
    "OutOfMemoryError",
    "Report",
    "Spec",
    "State",
    "Step",
    "TimedOutError",
    "UnsupportedError",
    "inspect",
    "isa",
    "load",
    "set_memory_limit",
    "supported_operators",
]
