"""The files that samples name. Where a real one is large or needs a download, a stand-in serves."""

import gzip
import re
import shutil
import struct
from pathlib import Path

import numpy as np

import caffe2_writer
import pte_writer
from binaries import elf, manifest, package
from builders import make_model, node, value
from manual.pages import ROOT


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32) / 8


def classifier():
    nodes = [
        node("Conv", ["image", "stem.weight"], ["stem"], strides=[16, 16]),
        node("Relu", ["stem"], ["active"]),
        node("ReduceMean", ["active"], ["pooled"], axes=[2, 3], keepdims=0),
        node("Gemm", ["pooled", "head.weight", "head.bias"], ["scores"], transB=1),
    ]
    weights = {
        "stem.weight": noise(16, 3, 3, 3),
        "head.weight": noise(1000, 16),
        "head.bias": noise(1000),
    }
    ends = [value("image", ["batch", 3, 224, 224])], [value("scores", ["batch", 1000])]
    return make_model(nodes, *ends, weights).SerializeToString()


def language_model(*, cached):
    nodes = [
        node("Gather", ["words", "input_ids"], ["embedded"]),
        node("MatMul", ["embedded", "mix"], ["key"]),
        node("MatMul", ["key", "scores"], ["logits"], name="/lm_head/MatMul"),
    ]
    inputs = [value(name, [1, "tokens"], np.int64) for name in ("input_ids", "attention_mask")]
    outputs = [value("logits", [1, "tokens", 128])]
    if cached:
        nodes.append(node("Concat", ["past_key_values.0.key", "key"], ["present.0.key"], axis=1))
        inputs.append(value("past_key_values.0.key", [1, "past", 64]))
        outputs.append(value("present.0.key", [1, "all", 64]))
    weights = {"words": noise(128, 64), "mix": noise(64, 64), "scores": noise(64, 128)}
    return make_model(nodes, inputs, outputs, weights).SerializeToString()


def q_network():
    nodes = [node("MatMul", ["seen", "weight"], ["values"])]
    ends = [value("seen", ["batch", 4])], [value("values", ["batch", 2])]
    return make_model(nodes, *ends, {"weight": noise(4, 2)}).SerializeToString()


def caffe2_nets():
    layers = [
        caffe2_writer.op("Conv", "data w b", "mixed", kernel=1, stride=16),
        caffe2_writer.op("AveragePool", "mixed", "prob", global_pooling=1),
    ]
    weights = {"w": noise(1000, 3, 1, 1), "b": noise(1000)}
    return caffe2_writer.pair(layers, weights, ["data"], ["prob"])


def two_methods():
    methods = [pte_writer.Method(name) for name in ("forward", "encode")]
    for method in methods:
        x = method.input((2,))
        method.outputs = [method.kernel("aten::relu.out", x, out=method.tensor((2,)))]
    return pte_writer.program(*methods)


def idx(*shape):
    header = struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape)
    return gzip.compress(header + (np.arange(np.prod(shape)) % 10).astype(np.uint8).tobytes())


def digits():
    return (ROOT / "examples/digits/digits.onnx").read_bytes()


def results():
    return (ROOT / "tests/stored/comparisons/1/results.json").read_bytes()


def mnist(part):
    return {
        f"{part}-images-idx3-ubyte.gz": lambda: idx(64, 28, 28),
        f"{part}-labels-idx1-ubyte.gz": lambda: idx(64),
    }


# A text is a path in the shared data, and a function gives the content.
FILES = {
    "net.onnx": classifier,
    "mobilenet.onnx": classifier,
    "squeezenet.onnx": classifier,
    "resnet18.onnx": classifier,
    "cnn.onnx": digits,
    "q.onnx": q_network,
    "minilm.onnx": lambda: language_model(cached=False),
    "gpt2.onnx": lambda: language_model(cached=True),
    "net.pte": two_methods,
    "SqueezeNet_fp16.onnx": "models/onnx/squeezenet_f16.onnx",
    "silero_vad.onnx": "models/onnx/silero_vad.onnx",
    "mobilenet.tflite": "models/tflite/mobilenet_v1_0.25_128_uint8.tflite",
    "detector.tflite": "models/tflite/mp_face_detection_short_f16.tflite",
    "two_models.tflite": "models/tflite/mp_two_signatures_toy.tflite",
    "yamnet.tflite": "models/tflite/yamnet_audio.tflite",
    "parrot.jpg": "photos/parrot.jpg",
    "cat.jpg": "photos/cat_720p.jpg",
    "speech.wav": "audio/yes_1000ms.wav",
    "iris.csv": "iris/Iris.csv",
    "labels.txt": "labels/imagenet_labels_1001.txt",
    "imagenet.txt": "labels/imagenet_labels_1001.txt",
    "src.npy": lambda: np.array([[1], [4]]),
    "len.npy": lambda: np.array([2]),
    "time.npy": lambda: np.array([[7], [8]]),
    "image.npy": lambda: noise(1, 3, 224, 224),
    "app-release.apk": lambda: package(
        {"lib/arm64-v8a/liba.so": elf(), "AndroidManifest.xml": manifest()}
    ),
    "libtwite.so": lambda: elf(imports=["malloc"], exports=["twite_version"]),
    "api24.txt": lambda: b"malloc\n",
    "old.json": results,
    "new.json": results,
}

# Where a sample names one of these, it gets all of its files.
GROUPS = {
    "init_net.pb": {
        "init_net.pb": lambda: caffe2_nets()[0],
        "predict_net.pb": lambda: caffe2_nets()[1],
    },
    "crayon": {
        "crayon/init_net.pb": "models/caffe2/style_crayon_init_net.pb",
        "crayon/predict_net.pb": "models/caffe2/style_crayon_predict_net.pb",
    },
    "--data photos": {
        "photos/cats/1.jpg": "photos/cat_720p.jpg",
        "photos/owls/1.jpg": "photos/owl.jpg",
    },
    "train-images-idx3-ubyte.gz": mnist("train"),
    "t10k-images-idx3-ubyte.gz": mnist("t10k"),
}


def lay_out(folder: Path, code: str, find_shared):
    """Makes `folder` look like a checkout that also has the files which `code` names."""
    for name in ("examples/digits", "examples/models"):
        shutil.copytree(ROOT / name, folder / name)
    for key, files in ({name: {name: made} for name, made in FILES.items()} | GROUPS).items():
        if not re.search(rf"(?<![\w./]){re.escape(key)}", code):
            continue
        for name, made in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(made, str):
                shutil.copyfile(find_shared() / "data" / made, path)
            elif isinstance(content := made(), np.ndarray):
                np.save(path, content)
            else:
                path.write_bytes(content)
