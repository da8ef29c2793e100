"""Seeded weights under which a match proves something.

With PyTorch's defaults the activations of a deep network vanish, and some heads and residual
branches start at zero, so a wrong kernel would hardly change the output.
"""

import torch
from torch import nn

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d)
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
NORMS = (*BATCH_NORMS, nn.LayerNorm, nn.GroupNorm, nn.InstanceNorm2d)
CALIBRATION_BATCH = 4


@torch.no_grad()
def randomize(model: nn.Module, damped: tuple[str, ...]) -> None:
    for module in model.modules():
        if isinstance(module, (*CONVOLUTIONS, nn.Linear)):
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
        elif isinstance(module, NORMS) and module.weight is not None:
            module.weight.uniform_(0.6, 1.2)
        else:
            continue
        if module.bias is not None:
            module.bias.normal_(0, 0.1)
    for name, parameter in model.named_parameters():
        if name.endswith("layer_scale"):
            parameter.uniform_(0.1, 0.5)
        elif name.endswith(damped):
            parameter.mul_(0.1)


@torch.no_grad()
def calibrate(model: nn.Module, shape: tuple[int, ...]) -> None:
    """Sets each batch norm's statistics to those of its input, and leaves `model` in eval mode."""
    model.eval()
    norms = [module for module in model.modules() if isinstance(module, BATCH_NORMS)]
    if not norms:
        return
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
        norm.train()
    # The samples differ in contrast, or a norm after global pooling would see next to no variance.
    contrast = torch.linspace(0.6, 1.4, CALIBRATION_BATCH).view(-1, *[1] * (len(shape) - 1))
    model(torch.randn(CALIBRATION_BATCH, *shape[1:]) * contrast)
    model.eval()
