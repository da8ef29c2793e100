"""Twite opens the model file that you already have, and runs it.

model = twite.load("net.onnx")
outputs = model.run({"image": array})
"""

from . import _native
from ._agents import Agent, DqnAgent, TabularAgent
from ._benchmark import Benchmark, BenchmarkInput, BenchmarkReadings, BenchmarkWindow, benchmark
from ._cancel import CancelToken
from ._descriptions import ModelInfo, Normalization, OperatorUse, Quantization, Report, Spec, Step
from ._devices import Device, devices
from ._diff import Diff, DiffTensor, diff
from ._doctor import BackendCheck, Diagnosis, doctor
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
from ._limits import get_limit, set_limit
from ._model import Model, inspect, isa, load, supported_operators
from ._network import Network
from ._optimizers import SGD, Adam, AdamW, CosineSchedule, LinearSchedule, StepSchedule
from ._progress import Epoch, Evaluation, FitProgress, LearnProgress
from ._quantize import QuantizerLayer, quantize
from ._state import State
from ._steps import Outcome
from ._trainer import Trainer

__version__: str = _native.version()

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Agent",
    "BackendCheck",
    "Benchmark",
    "BenchmarkInput",
    "BenchmarkReadings",
    "BenchmarkWindow",
    "CancelToken",
    "CancelledError",
    "CosineSchedule",
    "Device",
    "Diagnosis",
    "Diff",
    "DiffTensor",
    "DqnAgent",
    "Epoch",
    "Error",
    "Evaluation",
    "FileError",
    "FitProgress",
    "InternalError",
    "InvalidArgumentError",
    "InvalidCheckpointError",
    "InvalidInputError",
    "InvalidModelError",
    "LearnProgress",
    "LimitExceededError",
    "LinearSchedule",
    "Model",
    "ModelInfo",
    "Network",
    "Normalization",
    "NotFiniteError",
    "OperatorUse",
    "OutOfMemoryError",
    "Outcome",
    "Quantization",
    "QuantizerLayer",
    "Report",
    "Spec",
    "State",
    "Step",
    "StepSchedule",
    "TabularAgent",
    "TimedOutError",
    "Trainer",
    "UnsupportedError",
    "benchmark",
    "devices",
    "diff",
    "doctor",
    "get_limit",
    "inspect",
    "isa",
    "load",
    "quantize",
    "set_limit",
    "supported_operators",
]
