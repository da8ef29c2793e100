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
def _fit_norms(model: nn.Module, norms: list[nn.Module], batch: torch.Tensor) -> None:
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
        norm.train()
    model(batch)
    model.eval()


def calibrate(model: nn.Module, shape: tuple[int, ...]) -> None:
    """Sets each batch norm's statistics to those of its input, and leaves `model` in eval mode."""
    if norms := [module for module in model.eval().modules() if isinstance(module, BATCH_NORMS)]:
        # The samples differ in contrast, or a norm after global pooling would see no variance.
        contrast = torch.linspace(0.6, 1.4, CALIBRATION_BATCH).view(-1, *[1] * (len(shape) - 1))
        _fit_norms(model, norms, torch.randn(CALIBRATION_BATCH, *shape[1:]) * contrast)


@torch.no_grad()
def seed_classifier(model: nn.Module, images: torch.Tensor) -> None:
    """Weights whose answer in int8 is near that in float, and far from that for another image."""
    randomize(model.eval(), ())
    layers = [
        module for module in model.modules() if isinstance(module, (*CONVOLUTIONS, nn.Linear))
    ]
    # Random layers magnify every rounding, as trained ones do not. So a layer's weights have one
    # magnitude, which quantizes exactly, and most of a batch norm's values pass the ReLU.
    for layer in layers:
        layer.weight.copy_(layer.weight.sign() * layer.weight.std())
    if norms := [module for module in model.modules() if isinstance(module, BATCH_NORMS)]:
        for norm in norms:
            norm.bias += 1.5
        _fit_norms(model, norms, images)
    # Takes away what all images' scores have in common.
    last, scores = layers[-1], []
    hook = last.register_forward_hook(lambda _, x, y: scores.append(y.transpose(0, 1).flatten(1)))
    model(images)
    hook.remove()
    last.bias -= scores[0].mean(1)
