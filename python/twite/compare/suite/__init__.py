"""The built-in models. Only `networks` and `weights` need PyTorch."""

from dataclasses import dataclass

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
TOKENS = ("input_ids", "attention_mask", "token_type_ids")


@dataclass(frozen=True)
class Network:
    library: str  # The module that builds it.
    shape: tuple[int, ...] = (1, 3, 224, 224)
    inputs: tuple[str, ...] = ("input",)
    dtype: str = "float32"
    mean_and_std: tuple[tuple[float, ...], tuple[float, ...]] = IMAGENET  # For published weights.


SUITE = {
    "mobilenet_v1": Network("timm", mean_and_std=((0.5,), (0.5,))),
    "mobilenet_v2": Network("torchvision"),
    "squeezenet1_1": Network("torchvision"),
    "inception_v3": Network("torchvision", (1, 3, 299, 299)),
    "resnet50": Network("torchvision"),
    "vgg16": Network("torchvision"),
    "minilm": Network("transformers", (1, 128), TOKENS, "int64"),
}

# One from each of torchvision's other families. They are measured only when they are named.
OTHERS = dict.fromkeys(
    [
        "alexnet",
        "convnext_tiny",
        "densenet121",
        "efficientnet_b0",
        "googlenet",
        "mnasnet1_0",
        "mobilenet_v3_large",
        "regnet_y_400mf",
        "resnext50_32x4d",
        "shufflenet_v2_x1_0",
        "swin_t",
        "vit_b_32",
    ],
    Network("torchvision"),
)
BUILT_IN = SUITE | OTHERS
