"""Twenty updates of a small network in PyTorch, with each optimizer, schedule and loss.

The network is net.pt2. <run>.steps is a pickle of the run's settings, which are the arguments of
twite.Trainer, and of its batches, its losses and its last weights.
"""

import copy
import json
import pickle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.optim import lr_scheduler

from zoo.programs import to_numpy

UPDATES = 20
BATCH = 9
OUTPUTS = 5

Settings = dict[str, Any]

SGD = ("SGD", {"lr": 0.1, "momentum": 0.9})
ADAM = ("Adam", {"lr": 0.01})
RUNS: dict[str, Settings] = {
    "sgd": {"optimizer": ("SGD", {"lr": 0.1})},
    "momentum": {"optimizer": ("SGD", SGD[1] | {"weight_decay": 0.01})},
    "nesterov": {"optimizer": ("SGD", SGD[1] | {"nesterov": True, "weight_decay": 0.01})},
    "adam": {"optimizer": ADAM},
    "adam_decay": {
        "optimizer": ("Adam", {"lr": 0.01, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.1})
    },
    "adamw": {"optimizer": ("AdamW", {"lr": 0.01, "weight_decay": 0.1})},
    "cosine": {"optimizer": SGD, "schedule": ("CosineSchedule", UPDATES, 0.1)},
    "linear": {"optimizer": ADAM, "schedule": ("LinearSchedule", 12, 0.2)},
    "stepped": {"optimizer": ("AdamW", {"lr": 0.01}), "schedule": ("StepSchedule", 6, 0.5)},
    "warmup": {"optimizer": SGD, "warmup": 5, "schedule": ("CosineSchedule", 15, 0.0)},
    "clip_norm": {"optimizer": SGD, "clip_norm": 0.5},
    "clip_value": {"optimizer": SGD, "clip_value": 0.02},
    "accumulation": {"optimizer": SGD, "accumulation": 3, "schedule": ("StepSchedule", 6, 0.5)},
    "all_at_once": {"optimizer": ADAM, "accumulation": 2, "clip_norm": 0.3, "clip_value": 0.03},
    "head_only": {"optimizer": ADAM, "trainable": ["2.*"]},
    "smoothed": {"optimizer": SGD, "label_smoothing": 0.2, "ignored_label": 1},
    "probabilities": {"optimizer": SGD, "label_smoothing": 0.1, "loss": "cross_entropy"},
    "binary": {"optimizer": SGD, "loss": "binary_cross_entropy"},
    "mse": {"optimizer": SGD, "loss": "mse"},
    "huber": {"optimizer": SGD, "loss": "huber", "huber_delta": 0.3},
    "output": {"optimizer": ADAM, "loss": "output"},
}


def targets_for(settings: Settings) -> Tensor | None:
    """Labels, unless the run names its loss."""
    if "loss" not in settings:
        return torch.randint(OUTPUTS, (BATCH,))
    return None if settings["loss"] == "output" else (torch.randn(BATCH, OUTPUTS) * 2).softmax(1)


def loss_of(settings: Settings, y: Tensor, targets: Tensor | None) -> Tensor:
    if targets is None:
        return y.mean()
    if targets.is_floating_point():
        targets = targets.double()
    match settings.get("loss"):
        case "binary_cross_entropy":
            return functional.binary_cross_entropy_with_logits(y, targets)
        case "mse":
            return functional.mse_loss(y, targets)
        case "huber":
            return functional.huber_loss(y, targets, delta=settings["huber_delta"])
    return functional.cross_entropy(
        y,
        targets,
        ignore_index=settings.get("ignored_label", -100),
        label_smoothing=settings.get("label_smoothing", 0),
    )


def scheduler_for(settings: Settings, optimizer: optim.Optimizer) -> lr_scheduler.LRScheduler:
    kind, length, factor = settings.get("schedule", ("StepSchedule", 1, 1.0))
    if kind == "CosineSchedule":
        fall = lr_scheduler.CosineAnnealingLR(optimizer, length, optimizer.defaults["lr"] * factor)
    elif kind == "LinearSchedule":
        fall = lr_scheduler.LinearLR(optimizer, 1, factor, length)
    else:
        fall = lr_scheduler.StepLR(optimizer, length, factor)
    if warmup := settings.get("warmup"):
        rise = lr_scheduler.LinearLR(optimizer, 1 / warmup, 1, warmup - 1)
        return lr_scheduler.SequentialLR(optimizer, [rise, fall], [warmup])
    return fall


def run(settings: Settings, net: nn.Module) -> dict[str, Any]:
    """In float64."""
    net = copy.deepcopy(net).double()
    prefix = settings.get("trainable", ["*"])[0].removesuffix("*")
    trained = {name: each for name, each in net.named_parameters() if name.startswith(prefix)}
    kind, arguments = settings["optimizer"]
    optimizer = getattr(optim, kind)(trained.values(), **arguments)
    scheduler = scheduler_for(settings, optimizer)
    accumulation = settings.get("accumulation", 1)
    batches, losses = [], []
    for _ in range(UPDATES):
        optimizer.zero_grad()
        for _ in range(accumulation):
            x, targets = torch.randn(BATCH, 7), targets_for(settings)
            loss = loss_of(settings, net(x.double()), targets)
            (loss / accumulation).backward()
            batches.append((x, targets))
            losses.append(loss.item())
        if "clip_norm" in settings:
            nn.utils.clip_grad_norm_(trained.values(), settings["clip_norm"])
        if "clip_value" in settings:
            nn.utils.clip_grad_value_(trained.values(), settings["clip_value"])
        optimizer.step()
        scheduler.step()
    last = {name: each.detach() for name, each in trained.items()}
    return {"settings": settings, "batches": batches, "losses": losses, "weights": last}


def export_all(folder: Path) -> None:
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(7, 19), nn.Tanh(), nn.Linear(19, OUTPUTS))
    torch.export.save(torch.export.export(net, (torch.randn(BATCH, 7),)), folder / "net.pt2")
    for name, settings in RUNS.items():
        (folder / f"{name}.steps").write_bytes(pickle.dumps(to_numpy(run(settings, net))))
    (folder / "index.json").write_text(json.dumps(list(RUNS)))
