"""What the importers tell a trainer: which weights are parameters, and where the layers are."""

import numpy as np
import pytest
import twite
from onnx import helper, numpy_helper

from builders import make_model, node, value
from oracle import noise
from pt2_writer import Program, archive, argument

X = noise([4, 4])


def parameters(model):
    return [spec.name for spec in twite.Trainer(model, loss="mse").trainable]


def nodes_of(text):
    """From lines such as "y = Add a b"."""
    lines = [line.split() for line in text.strip().splitlines()]
    return [node(op, inputs, [output]) for output, _, op, *inputs in lines]


def constant(name, array):
    return node("Constant", [], [name], value=numpy_helper.from_array(array))


@pytest.fixture
def onnx(save):
    def load(nodes, weights, inputs=()):
        weights = {name: noise(w) if isinstance(w, list) else w for name, w in weights.items()}
        inputs = [value("x", [4, 4]), *inputs]
        return twite.load(save(make_model(nodes, inputs, [value("y", None)], weights)), threads=1)

    return load


def test_onnx_parameters_are_told_from_other_constants(onnx):
    nodes = nodes_of("""
        centered = Sub x mean
        scaled = Mul centered inverse_std
        turned = Transpose behind_transpose
        same = Identity turned
        product = MatMul scaled same
        rows = Gather table ids
        sum = Add product rows
        placed = Add sum positions
        normal = LayerNormalization placed scale
        clipped = Clip normal low high
        rotated = Mul clipped cosines
        shifted = Add rotated epsilon
        scores = MatMul shifted shifted
        tempered = Mul scores attention_scale
        masked = Add tempered mask
        shares = Softmax masked
        gained = Mul shares layer_scale
        score = MatMul gained last
        y = Add score lone_bias
    """)
    learned = {"behind_transpose": [4, 4], "table": [9, 4], "positions": [4, 4], "scale": [4]}
    learned |= {"layer_scale": [4], "last": [4, 1], "lone_bias": [1]}
    fixed = {"mean": [4], "inverse_std": [4], "cosines": [4, 4], "epsilon": [1], "mask": [1, 4]}
    fixed |= {"low": np.float32(-1), "high": np.float32(1), "attention_scale": np.float32(0.5)}
    model = onnx(nodes, fixed | learned, [value("ids", [4], np.int64)])
    assert parameters(model) == list(learned)


def test_onnx_class_token_is_a_parameter(onnx):
    nodes = [*nodes_of("h = MatMul x w"), node("Concat", ["token", "h"], ["y"], axis=0)]
    assert parameters(onnx(nodes, {"w": [4, 4], "token": [1, 4]})) == ["w", "token"]


def test_onnx_constant_nodes_are_weights_unless_they_are_literals(onnx):
    nodes = [constant("b", X[0]), *nodes_of("h = MatMul x w \n y = Add h b")]
    assert parameters(onnx([constant("w", X), *nodes], {})) == ["w", "b"]
    assert parameters(onnx(nodes, {"w": X})) == ["w"]


def test_onnx_model_without_layers_learns_its_operands(onnx):
    model = onnx(nodes_of("h = Mul x w \n y = Add h b"), {"w": [4], "b": [1]})
    assert parameters(model) == ["w", "b"]


def test_onnx_branches_keep_their_weights_apart_and_see_outer_ones(onnx):
    def branch(weight):
        nodes = nodes_of("h = MatMul x turned \n z = MatMul h own")
        own = numpy_helper.from_array(weight, "own")
        return helper.make_graph(nodes, "branch", [], [value("z", None)], [own])

    choice = node("If", ["flag"], ["y"], then_branch=branch(X), else_branch=branch(-X))
    model = onnx([*nodes_of("turned = Transpose w"), choice], {"w": X}, [value("flag", [], bool)])
    trainer = twite.Trainer(model, loss="mse")
    assert list(trainer.weights()) == ["w", "own", "own_2"]
    trainer.set_weights({"w": np.eye(4, dtype=np.float32)})
    for flag, own in ((True, X), (False, -X)):
        y = trainer.snapshot().run({"x": X, "flag": np.bool_(flag)})["y"]
        np.testing.assert_allclose(y, X @ own, atol=1e-5)


def test_onnx_batch_norm_can_be_trained(onnx):
    norm = node("BatchNormalization", ["x", "scale", "bias", "mean", "var"], ["y"], momentum=0.75)
    model = onnx([norm], {"scale": [4], "bias": [4], "mean": X[0], "var": np.ones(4, np.float32)})
    assert parameters(model) == ["scale", "bias"]
    trainer = twite.Trainer(model, loss="mse", batch_norm="train")
    trainer.step(X, X)
    np.testing.assert_allclose(trainer.weights()["mean"], 0.75 * X[0] + 0.25 * X.mean(0), 1e-5)


def kept_shares(model, dropout):
    """For y = dropout(x * w) with 1000 ones in each: the factor by which each element passed."""
    trainer = twite.Trainer(model, loss="output", dropout=dropout)
    (gradient,) = trainer.gradients(np.ones([1, 1000], np.float32)).values()
    return gradient.ravel() * 1000


def assert_drops_a_fifth_once(model, on="train", off="auto"):
    np.testing.assert_allclose(kept_shares(model, off), 1, 1e-5)
    shares = kept_shares(model, on)
    np.testing.assert_allclose(shares[shares != 0], 1.25, 1e-5)
    assert 150 < (shares == 0).sum() < 250


def test_onnx_idle_dropout_can_be_turned_on(save):
    nodes = nodes_of("h = Mul x w \n y = Dropout h ratio")
    weights = {"w": np.ones(1000, np.float32), "ratio": np.float32(0.2)}
    file = save(make_model(nodes, [value("x", [1, 1000])], [value("y", None)], weights))
    assert_drops_a_fifth_once(twite.load(file))


@pytest.fixture
def pt2(tmp_path):
    def load(members):
        (tmp_path / "net.pt2").write_bytes(archive(members))
        return twite.load(tmp_path / "net.pt2", threads=1)

    return load


def product(size=4, weight=X[0]):
    program = Program()
    program.weight("w", weight, [size], role="parameter")
    program.input("x", [1, size])
    return program, program.call("mul.Tensor", [1, size], self="x", other="w")


def gradient_of_mean(model):
    return twite.Trainer(model, loss="output").gradients(X[1:2])["w"] * 4


def test_pt2_tied_weights_are_one_parameter_and_a_buffer_is_none(pt2):
    program, y = product()
    program.weight("tied", [], [4], role="parameter")
    program.index["tied"]["path_name"] = "w"
    program.weight("buffer", X[2], [4])
    y = program.call("mul.Tensor", [1, 4], self=y, other="tied")
    model = pt2(program.members(program.call("add.Tensor", [1, 4], self=y, other="buffer")))
    assert parameters(model) == ["w"]
    np.testing.assert_allclose(gradient_of_mean(model), 2 * X[0] * X[1], 1e-5)


@pytest.mark.parametrize("way", ["detach", "no_grad"])
def test_pt2_no_gradient_flows_through(pt2, way):
    program, y = product()
    fixed = program.call("detach.default" if way == "detach" else "clone.default", [1, 4], self=y)
    if way == "no_grad":
        body = {"inputs": [argument(y)], "outputs": [argument(fixed)], "nodes": [program.nodes[-1]]}
        body |= {"tensor_values": program.tensors, "sym_int_values": {}}
        arguments = [argument(False), {"as_graph": {"graph": body}}, argument(y)]
        program.nodes[-1] = {
            "target": "torch.ops.higher_order.wrap_with_set_grad_enabled",
            "inputs": [{"name": "", "arg": each} for each in arguments],
            "outputs": [argument(fixed)],
        }
    model = pt2(program.members(program.call("mul.Tensor", [1, 4], self=y, other=fixed)))
    np.testing.assert_allclose(gradient_of_mean(model), X[0] * X[1] ** 2, 1e-5)


def test_pt2_idle_dropout_shares_memory_and_drops_once_in_training(pt2):
    program, y = product(1000, np.ones(1000))
    dropped = program.call("dropout.default", [1, 1000], input=y, p=0.2, train=False)
    changed = program.call("add_.Tensor", [1, 1000], self=dropped, other=1.0)
    model = pt2(program.members(changed, y))
    for output in model.run(np.ones([1, 1000], np.float32)).values():
        np.testing.assert_array_equal(output, 2)
    assert_drops_a_fifth_once(model)


def test_pt2_dropout_inside_attention_drops_its_weights(pt2):
    """Equal scores weigh each of 1000 keys by a thousandth, and the values are w."""
    program, y = product(1000, np.ones(1000))
    program.weight("zeros", np.zeros(1000), [1000, 1])
    program.weight("query", [0], [1, 1])
    column = program.call("t.default", [1000, 1], self=y)
    operands = {"query": "query", "key": "zeros", "value": column}
    y = program.call("scaled_dot_product_attention.default", [1, 1], **operands, dropout_p=0.2)
    assert_drops_a_fifth_once(pt2(program.members(y)), on="auto", off="frozen")


@pytest.mark.parametrize("train", [False, True])
def test_pt2_dropout_between_recurrent_layers(pt2, train):
    """Both layers pass their input on, for a batch of 1000 in one step."""
    program, y = product(1000, np.ones(1000))
    program.weight("one", [1], [1, 1])
    program.weight("zero", [0], [1, 1])
    program.weight("first", np.zeros(2000), [2, 1000, 1])
    y = program.call(
        "rnn_relu.input",
        [1, 1000, 1],
        input=program.call("unsqueeze.default", [1, 1000, 1], self=y, dim=2),
        hx="first",
        params=["one", "zero"] * 2,
        has_biases=False,
        num_layers=2,
        dropout=0.2,
        train=train,
        bidirectional=False,
        batch_first=False,
    )
    modes = {"on": "auto", "off": "frozen"} if train else {}
    assert_drops_a_fifth_once(pt2(program.members(y)), **modes)


def test_pt2_decision_on_a_weight_follows_the_weight(pt2):
    program, y = product(weight=[1, -1, 1, -1])
    positive = program.call("gt.Scalar", [4], self="w", other=0.0)
    mask = program.call("view.default", [1, 4], self=positive, size=[1, 4])
    for name in (positive, mask):
        program.tensors[name]["dtype"] = 12  # bool
    model = pt2(program.members(program.call("mul.Tensor", [1, 4], self=y, other=mask)))
    trainer = twite.Trainer(model, loss="mse")
    trainer.set_weights({"w": np.float32([-1, 1, -1, 1])})
    (output,) = trainer.snapshot().run(X[:1]).values()
    np.testing.assert_array_equal(output, X[:1] * [0, 1, 0, 1])
