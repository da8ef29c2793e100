"""Exports classifiers with their published weights, for tests whose answers must mean something.

Batch normalization stays in the files as nodes, as it does in those of many exporters.
"""

import warnings

import timm
import torch

from zoo import CACHE

# By the name in the cache: timm's name for the network and its weights.
NETWORKS = {"resnet18.onnx": "resnet18.a1_in1k"}


def main() -> None:
    folder = CACHE / "trained"
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # The exporter's own deprecation notices.
    for name, network in NETWORKS.items():
        if (folder / name).exists():
            continue
        partial = folder / f"{name}.partial"
        torch.onnx.export(
            timm.create_model(network, pretrained=True).eval(),
            (torch.zeros(1, 3, 224, 224),),
            partial,
            input_names=["input"],
            output_names=["logits"],
            dynamic_axes={"input": {0: "batch"}, "logits": {0: "batch"}},
            do_constant_folding=False,
            dynamo=False,
        )
        partial.replace(folder / name)


if __name__ == "__main__":
    main()
