"""The networks whose training is timed. It needs PyTorch.

Usage: python -m bench.networks FOLDER NAME... It writes NAME.pt2, and a batch in NAME.npz.
"""

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch import nn


def perceptron(*sizes: int) -> Any:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def lenet() -> Any:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Flatten(),
        *perceptron(400, 120, 84, 10),
    )


# Each with the shape of its batch, and its number of classes.
NETWORKS: dict[str, tuple[Callable[[], Any], tuple[int, ...], int]] = {
    "4-64-64-2": (lambda: perceptron(4, 64, 64, 2), (64, 4), 2),
    "784-256-128-10": (lambda: perceptron(784, 256, 128, 10), (128, 784), 10),
    "lenet5": (lenet, (64, 1, 28, 28), 10),
    "mobilenet_v2": (torchvision.models.mobilenet_v2, (8, 3, 224, 224), 1000),
    "resnet18": (torchvision.models.resnet18, (4, 3, 224, 224), 1000),
}


def build(name: str) -> Any:
    """In training mode, and with the same weights each time."""
    torch.manual_seed(0)
    return NETWORKS[name][0]().train()


def export(name: str, folder: Path) -> None:
    _, shape, classes = NETWORKS[name]
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape, np.float32)
    np.savez(folder / f"{name}.npz", x=x, labels=rng.integers(0, classes, shape[0]))
    program = torch.export.export(build(name), (torch.from_numpy(x),))
    partial = folder / f"{name}.partial.pt2"
    torch.export.save(program, partial)
    partial.replace(folder / f"{name}.pt2")


if __name__ == "__main__":
    for network in sys.argv[2:]:
        export(network, Path(sys.argv[1]))
