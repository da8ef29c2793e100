"""Fine-tuning float TFLite files, and new heads on quantized ones."""

import shutil

import numpy as np
import pytest
import twite
from PIL import Image

from snippets import parse
from tflite_writer import Writer, litert, sample, table
from train_shell import predict

SHAPES = {
    "conv": (4, 3, 3, 2),
    "conv_bias": (4,),
    "depthwise": (1, 3, 3, 8),
    "depthwise_bias": (8,),
    "dense": (3, 8),
    "dense_bias": (3,),
}
# float16 holds them exactly.
WEIGHTS = {
    name: (sample(shape, seed=seed) / 2).astype(np.float16).astype(np.float32)
    for seed, (name, shape) in enumerate(SHAPES.items())
}
X, LABELS = sample((3, 6, 6, 2), seed=9), np.array([0, 2, 1])


def classifier(weights, dtype=np.float32):
    """It has a fixed batch of 1, and ends in a softmax."""
    model = Writer()

    def weight(name):
        stored = model.constant(weights[name], dtype, name=name)
        if dtype == np.float32:
            return stored
        return model.op("DEQUANTIZE", [stored], model.tensor(SHAPES[name]))

    def layer(kind, x, name, options):
        return model.op(kind, [x, weight(name), weight(f"{name}_bias")], options=options)

    x = model.input((1, 6, 6, 2), name="x")
    x = layer("CONV_2D", x, "conv", table("Conv2DOptions", stride_w=2, stride_h=2))
    x = model.op("TANH", [x])
    options = table("DepthwiseConv2DOptions", stride_w=1, stride_h=1, depth_multiplier=2)
    x = layer("DEPTHWISE_CONV_2D", x, "depthwise", options)
    x = model.op("MEAN", [x, model.constant([1, 2])], options=table("ReducerOptions"))
    x = layer("FULLY_CONNECTED", x, "dense", table("FullyConnectedOptions"))
    softmax = table("SoftmaxOptions", beta=1.0)
    model.outputs = [model.op("SOFTMAX", [x], model.tensor((1, 3), name="y"), softmax)]
    return bytes(model)


def loss_in_litert(weights):
    run = litert(classifier(weights))
    chosen = [run([x[None]])[0][0, label] for x, label in zip(X, LABELS, strict=True)]
    return -np.log(np.float64(chosen)).mean()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_gradients_match_differences_of_litert(dtype):
    trainer = twite.Trainer(twite.load(classifier(WEIGHTS, dtype)))
    assert trainer.evaluate(X, LABELS).loss == pytest.approx(loss_in_litert(WEIGHTS), rel=1e-5)
    gradients = trainer.gradients(X, LABELS)
    assert {name: each.shape for name, each in gradients.items()} == SHAPES
    for name, shape in SHAPES.items():
        for seed in (20, 21):
            step = np.float32(2e-3) * sample(shape, seed=seed)
            up, down = (loss_in_litert(WEIGHTS | {name: WEIGHTS[name] + s}) for s in (step, -step))
            expected = pytest.approx((up - down) / 2, rel=2e-3, abs=5e-7)
            assert (gradients[name] * step).sum() == expected, name


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_it_learns_resumes_and_exports(dtype, tmp_path):
    model = twite.load(classifier(WEIGHTS, dtype))
    trainer, resumed = (twite.Trainer(model, optimizer=twite.Adam(0.02)) for _ in range(2))
    trainer.fit(X, LABELS, epochs=60)
    trainer.save(tmp_path / "run.safetensors")
    resumed.restore(tmp_path / "run.safetensors")
    assert resumed.step(X, LABELS) == trainer.step(X, LABELS) < 0.1

    trainer.export(tmp_path / "tuned.onnx")
    tuned = litert(classifier({k: v.astype(dtype) for k, v in trainer.weights().items()}))
    for x in X[:, None]:
        np.testing.assert_allclose(predict(tmp_path / "tuned.onnx", x), tuned([x])[0], atol=1e-5)


def pets(shared, part, size):
    """A cat and a dog, and their mirror images."""
    photos = [Image.open(shared / f"data/photos/{pet}_{part}_0.bmp") for pet in ("cat", "dog")]
    x = np.stack([photo.resize((size, size), Image.BILINEAR) for photo in photos])
    return np.concatenate([x, x[:, :, ::-1]]), np.array([0, 1, 0, 1])


@pytest.mark.parametrize(
    ("name", "size"), [("mobilenet_v1_0.25_128_uint8", 128), ("mobilenet_v2_1.0_224_int8", 224)]
)
def test_a_float_head_trains_on_integer_kernels(shared, tmp_path, name, size):
    base = twite.load(shared / f"data/models/tflite/{name}.tflite")
    trainer = twite.Trainer(base.with_head(2), optimizer=twite.Adam(2e-3))
    assert [spec.name for spec in trainer.trainable] == ["head.weight", "head.bias"]
    x, labels = pets(shared, "train", size)
    trainer.fit(x, labels, epochs=5)
    assert trainer.evaluate(*pets(shared, "test", size)).accuracy == 1

    def integer_products(report):
        return sum(s.op == "conv" and s.precision in ("int8", "uint8") for s in report.steps)

    assert integer_products(trainer.profile(x, labels)) == integer_products(base.placement) - 1 > 25
    reals = base.inputs[0].quantization.dequantize(x)
    assert trainer.evaluate(reals, labels) == trainer.evaluate(x, labels)
    trainer.export(tmp_path / "pets.onnx")
    assert [predict(tmp_path / "pets.onnx", each[None]).argmax() for each in x] == list(labels)


def test_a_head_goes_on_top_of_a_quantized_output(shared):
    base = twite.load(shared / "data/models/tflite/micro_speech_int8.tflite")
    model = base.with_head(2, on_top=True)
    weights = twite.Trainer(model).weights()
    x = sample((1, 1960), np.int8)
    (features,), (logits,) = base.run(x, dequantize=True).values(), model.run(x).values()
    expected = features @ weights["head.weight"].T + weights["head.bias"]
    np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-8)


def test_a_head_replaces_a_layer_and_its_int16_softmax():
    model = Writer()
    x = model.input((1, 8), np.int16, scale=2**-13)
    logits = model.tensor((1, 5), np.int16, scale=2**-11)
    weights = model.constant(sample((5, 8), np.int8), scale=0.01)
    model.op("FULLY_CONNECTED", [x, weights, -1], logits, table("FullyConnectedOptions"))
    scores = model.tensor((1, 5), np.int16, scale=2**-15)
    model.outputs = [model.op("SOFTMAX", [logits], scores, table("SoftmaxOptions", beta=1.0))]
    trainer = twite.Trainer(twite.load(bytes(model)).with_head(2), optimizer=twite.Adam(0.05))
    x = sample((4, 8), np.int16)
    trainer.fit(x, [0, 1, 1, 0], epochs=30)
    assert trainer.evaluate(x, [0, 1, 1, 0]).accuracy == 1


def test_quantized_weights_are_refused(shared):
    base = twite.load(shared / "data/models/tflite/mlperf_resnet8_int8.tflite")
    with pytest.raises(twite.UnsupportedError, match=r"(?s)weights are quantized.*new head"):
        twite.Trainer(base)
    for patterns in (["*"], ["head.*", "model/conv2d_1/*"]):
        with pytest.raises(twite.UnsupportedError, match=r'weight "model/.*which is quantized'):
            twite.Trainer(base.with_head(2), trainable=patterns)
    assert len(twite.Trainer(base.with_head(2), trainable=["*", "!model/*"]).trainable) == 2
    # Its only float weights come before a quantization.
    with pytest.raises(twite.UnsupportedError, match=r"(?s)weights are quantized.*new head"):
        twite.Trainer(twite.load(shared / "data/models/tflite/yamnet_audio.tflite"))


def test_a_window_over_frames_is_no_parameter():
    model = Writer()
    places = model.constant([[0, 1, 2], [2, 3, 4]])
    frames = model.op("GATHER", [model.input((5,)), places], None, table("GatherOptions"))
    windowed = model.op("MUL", [frames, model.constant([0.5, 1.0, 0.5], name="window")])
    weights = model.constant(sample((4, 3)), name="weights")
    model.outputs = [model.op("FULLY_CONNECTED", [windowed, weights, -1])]
    trainer = twite.Trainer(twite.load(bytes(model)), loss="mse")
    assert [spec.name for spec in trainer.trainable] == ["weights"]


@pytest.mark.parametrize("name", ["mlperf_kws_dynrange", "yamnet_audio"])
def test_floats_before_a_quantization_stay_frozen(shared, name):
    model = twite.load(shared / f"data/models/tflite/{name}.tflite").with_head(2)
    trained = [spec.name for spec in twite.Trainer(model).trainable]
    # The last convolution's result stays float where only inputs are quantized.
    assert trained[-2:] == ["head.weight", "head.bias"]
    assert len(trained) == 2 + (name == "mlperf_kws_dynrange")


def test_no_gradient_leaks_through_a_dynamic_scale(save):
    text = """(float[1, 2] x) => (float[1, 2] y) {
        hidden = MatMul(x, w)
        integers, scale, zero = DynamicQuantizeLinear(hidden)
        y = DequantizeLinear(integers, scale, zero)
    }"""
    with pytest.raises(twite.UnsupportedError, match="DynamicQuantizeLinear"):
        twite.Trainer(twite.load(save(parse(text, w=np.eye(2, dtype=np.float32)))), loss="mse")


@pytest.mark.parametrize("name", ["mobilenet_v1_0.25_128_uint8", "mobilenet_v1_0.25_224_f32"])
def test_the_shell_tool_tells_cats_from_dogs(shell, shared, tmp_path, name):
    photos = shared / "data/photos"
    for pet in ("cat", "dog"):
        (tmp_path / "pets" / pet).mkdir(parents=True)
        shutil.copy(photos / f"{pet}_train_0.bmp", tmp_path / "pets" / pet)
    model = shared / f"data/models/tflite/{name}.tflite"
    shell("train", model, "--data", "pets", "--epochs", 10, "-o", "pets.onnx")
    for pet in ("cat", "dog"):
        photo = photos / f"{pet}_test_0.bmp"
        printed = shell("run", "pets.onnx", "-i", photo, "--labels", "pets.labels.txt", "--top", 1)
        assert "as the model's file says" in printed.stdout
        assert printed.stdout.split()[-1] == pet
