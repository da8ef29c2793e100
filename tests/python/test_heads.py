"""New heads, against the same model with that layer put in by hand, in ONNX Runtime."""

import numpy as np
import pytest
import twite
from PIL import Image

from builders import make_model, node, value
from oracle import assert_outputs_match, load_oracle, noise


def head_of(model, stem="head"):
    with twite.Trainer(model, loss="mse", trainable=[f"{stem}.*"]) as trainer:
        weights = trainer.weights()
    return weights[f"{stem}.weight"], weights[f"{stem}.bias"]


def parameters(model):
    return [spec.name for spec in twite.Trainer(model, loss="mse").trainable]


def chain(steps, shape, weights, dtype=np.float32):
    """Each step is (operator, further inputs, attributes), and takes the one before."""
    names = ["x", *(f"v{i}" for i in range(len(steps) - 1)), "y"]
    nodes = [
        node(op, [names[i], *inputs], [names[i + 1]], name=f"step{i}", **attributes)
        for i, (op, inputs, attributes) in enumerate(steps)
    ]
    used = {name: weights[name] for _, inputs, _ in steps for name in inputs if name in weights}
    return make_model(nodes, [value("x", shape)], [value("y", None, dtype)], used)


RELU, SOFTMAX = ("Relu", [], {}), ("Softmax", [], {"axis": 1})
GEMM, CONV = ("Gemm", ["w", "b"], {"transB": 1}), ("Conv", ["w", "b"], {"pads": [1] * 4})
POOL, FLATTEN = ("GlobalAveragePool", [], {}), ("Flatten", [], {})
RESIZE = ("Resize", ["", "scales"], {"mode": "linear"})
UP = ("ConvTranspose", ["w", "b"], {"strides": [2, 2]})
SQUEEZE = ("Squeeze", ["one"], {})
ROWS, IMAGES = ["batch", 4], ["batch", 4, "height", 6]

# The input, the old layer and its weight, the steps after it, and those of them that stay.
ENDS = {
    "classifier": (ROWS, GEMM, [5, 4], [SOFTMAX], []),
    "labels": (ROWS, GEMM, [5, 4], [SOFTMAX, ("ArgMax", [], {"axis": 1, "keepdims": 0})], []),
    "one score": (ROWS, GEMM, [1, 4], [("Sigmoid", [], {}), SQUEEZE], []),
    "pooled map": (IMAGES, CONV, [5, 4, 3, 3], [RELU, POOL, FLATTEN, SOFTMAX], [POOL, FLATTEN]),
    "segmenter": (IMAGES, CONV, [5, 4, 3, 3], [RESIZE, SOFTMAX], [RESIZE]),
    "one mask": (IMAGES, CONV, [1, 4, 3, 3], [SQUEEZE], []),
    "upsampler": (IMAGES, UP, [4, 4, 2, 2], [("Sigmoid", [], {})], []),
}


@pytest.mark.parametrize("name", ENDS)
def test_it_replaces_the_last_layer(save, name):
    shape, layer, old, after, kept = ENDS[name]
    weights = {
        "w": noise(old),
        "b": noise(old[:1]),
        "scales": np.float32([1, 1, 2, 2]),
        "one": np.int64([1]),
    }
    dtype = np.int64 if name == "labels" else np.float32
    model = twite.load(save(chain([RELU, layer, *after], shape, weights, dtype))).with_head(3)
    assert parameters(model) == ["head.weight", "head.bias"]
    weights["w"], weights["b"] = head_of(model)
    oracle = load_oracle(save(chain([RELU, layer, *kept], shape, weights)))
    inputs = {"x": noise([size if isinstance(size, int) else 2 for size in shape])}
    assert_outputs_match(model.run(inputs), oracle(inputs))


def test_a_tied_weight_stays_and_a_second_head_gets_a_free_name(save):
    steps = [("MatMul", ["w"], {}), RELU, ("MatMul", ["w"], {}), ("Add", ["b"], {})]
    model = twite.load(save(chain(steps, ROWS, {"w": noise([4, 4]), "b": noise([4])})))
    headed = model.with_head(3)
    assert parameters(headed) == ["w", "head.weight", "head.bias"]
    assert parameters(headed.with_head(2)) == parameters(headed)
    assert parameters(headed.with_head(2, on_top=True))[3:] == ["head2.weight", "head2.bias"]


def test_a_seed_decides_the_head():
    model = twite.Network([4]).dense(5).build()
    first, again, other = (head_of(model.with_head(3, seed=seed))[0] for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes()
    assert not (first == other).any()


@pytest.mark.parametrize(
    ("shape", "positions"), [([2, 4], ()), ([2, 5, 4], (1,)), ([2, 4, 5, 6], (2, 3))]
)
def test_on_top_it_takes_the_mean_features(save, shape, positions):
    model = twite.load(save(chain([RELU], shape, {}))).with_head(3, on_top=True)
    (weight, bias), x = head_of(model), noise(shape)
    assert_outputs_match(model.run(x), {"y": np.maximum(x, 0).mean(positions) @ weight.T + bias})


def test_on_top_it_leaves_out_padding(save):
    inputs = [value("x", [1, "length", 4]), value("attention_mask", [1, "length"], np.int64)]
    nodes = [node("Neg", ["x"], ["other"]), node("Identity", ["x"], ["y"])]
    file = save(make_model(nodes, inputs, [value("other", None), value("y", None)]))
    model = twite.load(file).with_head(3, output="y", on_top=True)
    (weight, bias), x = head_of(model), noise([1, 5, 4])
    outputs = model.run({"x": x, "attention_mask": np.int64([[1, 1, 1, 0, 0]])})
    assert_outputs_match(outputs, {"y": x[:, :3].mean(1) @ weight.T + bias})


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([RELU], "no dense layer or convolution leads to it"),
        ([GEMM, ("Add", ["x"], {})], '"step1" .Add. joins the result of node "step0"'),
        ([GEMM, ("ReduceMax", [], {"axes": [1]})], '"step1" .* depends on the number of outputs'),
        ([GEMM, ("Flatten", [], {"axis": 0})], '"step1" .* depends on the number of outputs'),
    ],
)
def test_an_end_that_cannot_be_replaced_is_refused_with_the_way_out(save, steps, why):
    model = twite.load(save(chain(steps, ROWS, {"w": noise([4, 4]), "b": noise([4])})))
    with pytest.raises(twite.UnsupportedError, match=f'output "y".*{why}.*put the head on top'):
        model.with_head(3)


def test_heads_cannot_pile_up_without_end(save, tmp_path):
    model = twite.load(save(chain([GEMM], ROWS, {"w": noise([4, 4]), "b": noise([4])})))
    for _ in range(twite.get_limit("nesting")):
        model = twite.Trainer(model.with_head(3)).snapshot()
    with pytest.raises(twite.LimitExceededError, match=r"32 heads in a row.*export it"):
        model.with_head(3)
    model.export(tmp_path / "flat.onnx")
    assert twite.load(tmp_path / "flat.onnx").with_head(5).outputs[0].shape[-1] == 5


def photos(shared, names):
    """As the published SqueezeNet takes them."""
    images = [Image.open(shared / f"data/photos/{name}.bmp").convert("RGB") for name in names]
    pixels = np.stack([np.asarray(image.resize((224, 224))) for image in images])
    return (pixels[..., ::-1] - [104, 117, 123]).transpose(0, 3, 1, 2).astype(np.float16)


@pytest.mark.parametrize("seed", range(3))
def test_squeezenet_learns_three_subjects_from_four_photos(shared, seed):
    model = twite.load(shared / "data/models/onnx/squeezenet_f16.onnx", threads=1)
    trainer = twite.Trainer(model.with_head(3, seed=seed), trainable=["head.*"], seed=seed)
    examples = photos(shared, ["cat_train_0", "dog_train_0", "hotdog_train_0", "hotdog_train_1"])
    trainer.fit(examples, [0, 1, 2, 2], epochs=10)
    tuned = trainer.snapshot()
    unseen = photos(shared, ["cat_test_0", "dog_test_0", "hotdog_test_0"])
    assert [tuned.run(photo[None])["softmaxout_1"].argmax() for photo in unseen] == [0, 1, 2]
