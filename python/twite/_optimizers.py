"""Optimizers and schedules: plain settings, whose state is the trainer's."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._arguments import count, real
from ._errors import InvalidArgumentError


@dataclass(frozen=True)
class SGD:
    """Stochastic gradient descent, as PyTorch's."""

    lr: float = 1e-3
    momentum: float = 0.0
    _: KW_ONLY
    weight_decay: float = 0.0
    nesterov: bool = False


@dataclass(frozen=True)
class Adam:
    """As PyTorch's, which adds the weight decay to the gradient."""

    lr: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0.0


@dataclass(frozen=True)
class AdamW:
    """As PyTorch's, which shrinks the weights apart from the gradient."""

    lr: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0.01


@dataclass(frozen=True)
class CosineSchedule:
    """The rate falls along a cosine to `final_factor` of itself over `updates`, and stays there."""

    updates: int
    final_factor: float = 0.0


@dataclass(frozen=True)
class LinearSchedule:
    """The rate falls along a line to `final_factor` of itself over `updates`, and stays there."""

    updates: int
    final_factor: float = 0.0


@dataclass(frozen=True)
class StepSchedule:
    """The rate is multiplied by `factor` after each `every` updates."""

    every: int
    factor: float = 0.1


Optimizer = SGD | Adam | AdamW
Schedule = CosineSchedule | LinearSchedule | StepSchedule


def optimizer_fields(optimizer: object) -> tuple[Any, ...]:
    """Its kind, and the fields of that struct in the C++ layer."""
    if not isinstance(optimizer, Optimizer):
        raise InvalidArgumentError(
            f"the optimizer must be a twite.SGD(), twite.Adam() or twite.AdamW(), not {optimizer!r}"
        )
    rate, decay = real("lr", optimizer.lr), real("weight_decay", optimizer.weight_decay)
    if isinstance(optimizer, SGD):
        return "sgd", rate, real("momentum", optimizer.momentum), bool(optimizer.nesterov), decay
    try:
        first, second = optimizer.betas
    except (TypeError, ValueError):
        raise InvalidArgumentError(f"betas must be two numbers, not {optimizer.betas!r}") from None
    kind = "adam" if isinstance(optimizer, Adam) else "adamw"
    return (
        kind,
        rate,
        real("a beta", first),
        real("a beta", second),
        real("eps", optimizer.eps),
        decay,
    )


def schedule_fields(schedule: object) -> tuple[Any, ...]:
    """Its kind, and the fields of that struct in the C++ layer."""
    if schedule is None:
        return ("constant",)
    if isinstance(schedule, StepSchedule):
        return "step", count("every", schedule.every), real("the factor", schedule.factor)
    if isinstance(schedule, CosineSchedule | LinearSchedule):
        kind = "cosine" if isinstance(schedule, CosineSchedule) else "linear"
        return kind, count("updates", schedule.updates), real("final_factor", schedule.final_factor)
    raise InvalidArgumentError(
        "the schedule must be a twite.CosineSchedule, twite.LinearSchedule or twite.StepSchedule, "
        f"not {schedule!r}"
    )
