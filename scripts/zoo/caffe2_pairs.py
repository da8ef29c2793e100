"""Makes pairs of nets with Caffe2's own tools, in $TWITE_CACHE/caffe2, unless they are there.

It runs in Caffe2's environment, which has Python 3.8. Each folder is as caffe2_answers leaves it.
Those from PyTorch also have gradients.npz, of the mean square of the output.
"""

from __future__ import annotations

import io
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torchvision
from caffe2.python import brew, core, model_helper, workspace
from caffe2.python.models import resnet, shufflenet
from caffe2.python.onnx.backend import Caffe2Backend
from caffe2.python.predictor import mobile_exporter
from torch import nn
from torch.nn import functional

from zoo import CACHE, ROOT

from .caffe2_answers import answer

FOLDER = CACHE / "caffe2"
SHARED = Path(os.environ.get("TWITE_SHARED") or ROOT.parent / "shared")


def save(name: str, nets: Any, **inputs: Any) -> Path:
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "init_net.pb").write_bytes(nets[0].SerializeToString())
    (folder / "predict_net.pb").write_bytes(nets[1].SerializeToString())
    np.savez(folder / "inputs.npz", **inputs)
    answer(folder)
    return folder


def convert(name: str, module: Any, x: Any, opset: int = 9) -> Any:
    """Through ONNX, as PyTorch's tutorial for phones went."""
    file = io.BytesIO()
    torch.onnx.export(
        module.eval(),
        x,
        file,
        input_names=["x"],
        opset_version=opset,
        keep_initializers_as_inputs=True,
        do_constant_folding=False,
        training=torch.onnx.TrainingMode.PRESERVE,  # Or it folds batch norms away.
    )
    nets = Caffe2Backend.onnx_graph_to_caffe2_net(onnx.load_from_string(file.getvalue()))
    folder = save(name, nets, x=x.numpy())
    module.zero_grad()
    module(x).square().mean().backward()
    gradients = {key: each.grad.numpy() for key, each in module.named_parameters()}
    np.savez(folder / "gradients.npz", **gradients)
    return nets


def squeezenet() -> Any:
    """torchvision's, with the published weights, which are in the order of its layers."""
    module = torchvision.models.squeezenet1_1()
    graph = onnx.load(str(SHARED / "data/models/onnx/squeezenet_f16.onnx")).graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    names = [name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]]
    for index, parameter in enumerate(module.parameters()):
        parameter.data.copy_(torch.tensor(stored[names[index]].astype(np.float32)))
    return module


@torch.no_grad()
def distance_to_a_kink(module: Any, x: Any) -> float:
    """How close a ReLU's input comes to 0, or a pooling to a tie, as a share of a typical value.

    Within rounding of either, the order of a sum decides where the gradient goes.
    """
    distances = []

    def measure(layer: Any, inputs: Any) -> None:
        gaps = inputs[0].abs()
        if isinstance(layer, nn.MaxPool2d):
            padded = functional.pad(inputs[0], (0, 1, 0, 1))
            best = padded.unfold(2, 3, 2).unfold(3, 3, 2).flatten(4).topk(2).values.flatten(0, 3)
            gaps = (best[:, 0] - best[:, 1])[best[:, 0] > 0]
        distances.append(float(gaps.min() / inputs[0].std()))

    layers = [each for each in module.modules() if isinstance(each, (nn.ReLU, nn.MaxPool2d))]
    hooks = [layer.register_forward_pre_hook(measure) for layer in layers]
    module.eval()(x)
    for hook in hooks:
        hook.remove()
    return min(distances)


class Mixed(nn.Module):
    """The layers of style and super-resolution networks, and a head that computes with sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.ReflectionPad2d(1), nn.Conv2d(3, 8, 3, 2, bias=False), nn.BatchNorm2d(8)),
            *(nn.ReLU6(), nn.ConvTranspose2d(8, 8, 3, 2, 1, 1, bias=False)),
            *(nn.InstanceNorm2d(8, affine=True), nn.LeakyReLU(), nn.PixelShuffle(2)),
            *(nn.Upsample(scale_factor=2), nn.AvgPool2d(3, 4, 1), nn.Conv2d(2, 4, 1, groups=2)),
        )
        self.head = nn.Linear(4, 5)

    def forward(self, x: Any) -> Any:
        x = self.layers(x)[:, :, 1:-1]
        x = torch.cat([x, x.sigmoid()], 3).view(x.size(0), 4, -1).transpose(1, 2)
        return functional.log_softmax(self.head(x).mean(1), 1)


class Recurrent(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.embedding = nn.Embedding(11, 4)
        self.layer = layer

    def forward(self, x: Any) -> Any:
        return self.layer(self.embedding(x))[0]


def export_for_phones(name: str, model: Any, output: Any, shape: tuple[int, ...]) -> None:
    """A model from Caffe2's own helpers, with seeded weights."""
    workspace.ResetWorkspace()
    model.param_init_net.Proto().device_option.random_seed = 1
    workspace.RunNetOnce(model.param_init_net)
    rng = np.random.default_rng(0)
    for blob in model.GetComputedParams():
        low, high = (0.5, 1) if str(blob).endswith("_riv") else (-0.1, 0.1)  # Variances, and means.
        workspace.FeedBlob(
            blob, rng.uniform(low, high, workspace.FetchBlob(blob).shape).astype("f")
        )
    model.net.AddExternalOutput(output)
    nets = mobile_exporter.Export(workspace, model.net, model.GetAllParams())
    save(name, nets, data=rng.standard_normal(shape, np.float32))


def native_models() -> None:
    for order, shape in ("NCHW", (2, 3, 32, 32)), ("NHWC", (2, 32, 32, 3)):
        model = model_helper.ModelHelper("alexnet", arg_scope={"order": order})
        x = brew.relu(model, brew.conv(model, "data", "a", 3, 8, 5, stride=2), "a")
        x = brew.lrn(model, x, "b", size=5, alpha=1e-2, beta=0.75)
        x = brew.max_pool(model, x, "c", kernel=3, stride=2, legacy_pad=3)
        x = brew.concat(model, [x, brew.conv(model, x, "d", 8, 8, 3, pad=1, group=2)], "e")
        x = brew.dropout(model, brew.fc(model, x, "f", 16 * 7 * 7, 10), "f", is_test=True)
        export_for_phones(f"alexnet_{order}", model, brew.softmax(model, x, "y"), shape)

    model = model_helper.ModelHelper("resnet")
    y = resnet.create_resnet_32x32(model, "data", 3, 1, 10, is_test=True)
    export_for_phones("resnet", model, y, (2, 3, 32, 32))
    model = model_helper.ModelHelper("shufflenet")
    y = shufflenet.create_shufflenet(model, "data", 3, 10, is_test=True, no_loss=True)
    export_for_phones("shufflenet", model, y, (1, 3, 224, 224))


def int8_block() -> None:
    """An inverted residual block and a head, as in the published quantized MobileNetV2."""
    rng = np.random.default_rng(0)
    init, predict = core.Net("init"), core.Net("predict")

    def grid(scale: float, zero: int) -> dict[str, Any]:
        return {"Y_scale": scale, "Y_zero_point": zero}

    def weights(scale_in: float, *shape: int) -> list[Any]:
        scale = 1 / (50 * float(np.prod(shape[1:])) ** 0.5)
        w = rng.integers(0, 256, shape, np.uint8).tobytes()
        b = rng.integers(-999, 999, shape[0]).tolist()
        return [
            init.Int8GivenTensorFill([], 1, shape=shape, values=w, **grid(scale, 128)),
            init.Int8GivenIntTensorFill(
                [], 1, shape=shape[:1], values=b, **grid(scale * scale_in, 0)
            ),
        ]

    plain = {"order": "NHWC", "kernel": 1}
    x = predict.NCHW2NHWC("data").Int8Quantize([], 1, **grid(0.04, 128))
    y = predict.Int8ConvRelu([x, *weights(0.04, 32, 1, 1, 8)], 1, **plain, **grid(0.03, 0))
    depthwise = {"order": "NHWC", "kernel": 3, "pad": 1, "group": 32}
    y = predict.Int8ConvRelu([y, *weights(0.03, 32, 3, 3, 1)], 1, **depthwise, **grid(0.03, 0))
    y = predict.Int8Conv([y, *weights(0.03, 8, 1, 1, 32)], 1, **plain, **grid(0.06, 128))
    y = predict.Int8Sum([x, y], 1, **grid(0.08, 128))
    y = predict.Int8AveragePool(y, 1, order="NHWC", kernel=4, stride=4, **grid(0.08, 128))
    y = predict.Int8FC([y, *weights(0.08, 10, 32)], 1, **grid(0.125, 128))
    predict.AddExternalOutput(predict.Int8Dequantize(y, "y"))
    save("int8_block", (init.Proto(), predict.Proto()), data=rng.standard_normal((4, 8, 8, 8), "f"))


def main() -> None:
    index = FOLDER / "index.json"
    if index.exists():
        return
    torch.manual_seed(0)
    photo = 50 * torch.randn(1, 3, 224, 224)
    init, predict = convert("squeezenet", squeezenet(), photo)
    convert("squeezenet_opset_11", squeezenet(), photo, 11)

    # The tutorial's last step, which saves the input with the weights.
    workspace.ResetWorkspace()
    workspace.RunNetOnce(init)
    workspace.FeedBlob("x", photo.numpy())
    nets = mobile_exporter.Export(workspace, predict, predict.external_input)
    save("squeezenet_for_phones", nets, x=photo.numpy()[..., ::-1])

    convert("mixed", Mixed(), torch.randn(2, 3, 12, 10))
    mlp = nn.Sequential(nn.Flatten(), nn.Linear(12, 7), nn.Tanh(), nn.Linear(7, 3, bias=False))
    convert("mlp", mlp, torch.randn(5, 3, 4))
    for kind in nn.RNN, nn.GRU, nn.LSTM:
        for both in False, True:
            module = Recurrent(kind(4, 3, num_layers=2, bidirectional=both))
            convert(kind.__name__.lower() + "_both_ways" * both, module, torch.randint(11, (6, 2)))
    native_models()
    int8_block()

    # For gradients. Among a whole photo's millions of values, some are always at a kink.
    module = squeezenet()
    patches = 50 * torch.randn(200, 1, 3, 63, 63)
    convert("squeezenet_patch", module, max(patches, key=lambda x: distance_to_a_kink(module, x)))
    index.write_text(json.dumps(sorted(each.name for each in FOLDER.iterdir())))


if __name__ == "__main__":
    main()
