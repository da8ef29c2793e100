"""TFLite's recurrent operators beside LiteRT, over several calls that share their state."""

import itertools

import numpy as np
import pytest
import twite

from tflite_writer import Writer, assert_agrees, sample, table

STEPS, BATCH, FEATURES, CELLS, OUTPUTS = 4, 2, 5, 8, 6
RELU, TANH = 1, 4
INPUT_SCALE = 0.02


class Layer(Writer):
    """Its `kind` is float, integer, or hybrid: float with int8 weights, perhaps asymmetric."""

    def __init__(self, kind):
        super().__init__()
        self.kind = kind
        self.seeds = itertools.count(1)
        self.flags = {"asymmetric_quantize_inputs": kind == "asymmetric"}

    def numbers(self, shape, dtype, scale):
        real = sample(shape, seed=next(self.seeds)) * np.float32(0.3)
        if dtype == np.float32:
            return self.constant(real)
        limits = np.iinfo(dtype)
        return self.constant(np.clip(real / scale, -limits.max, limits.max), dtype, scale=scale)

    def weights(self, *shape, scale=0.008):
        return self.numbers(shape, np.float32 if self.kind == "float" else np.int8, scale)

    def wide(self, size, dtype, scale):
        return self.numbers((size,), dtype if self.kind == "integer" else np.float32, scale)

    def activation(self, shape, dtype=np.int8, scale=1 / 128, zero=0, make=Writer.tensor, **more):
        if self.kind == "integer":
            return make(self, shape, dtype, scale=scale, zero=zero, **more)
        return make(self, shape, **more)

    def source(self, *shape):
        return self.activation(shape, scale=INPUT_SCALE, zero=-7, make=Writer.input)

    def state(self, size, **options):
        return self.activation((BATCH, size), is_variable=True, **options)

    def check(self, **options):
        dtype = np.int8 if self.kind == "integer" else np.float32
        shapes = [self.graph.tensors[index].shape for index in self.graph.inputs]
        calls = [[sample(shape, dtype, next(self.seeds)) for shape in shapes] for _ in range(3)]
        assert_agrees(self, *calls, **options)


def lstm_weights(model, features="", width=FEATURES):
    """The 17 operands of one direction, and the size of its output."""
    gates = [("coupled" not in features), True, True, True]
    outputs = OUTPUTS if "projection" in features else CELLS
    recurrent = (CELLS,) if "diagonal" in features else (CELLS, outputs)
    scales = [0.008, 0.009, 0.01, 0.007]
    bias_scales = [2**-23 if "norm" in features else INPUT_SCALE * scale for scale in scales]

    def each(make, present=gates):
        return [make(gate) if there else -1 for gate, there in enumerate(present)]

    def peephole(_):
        return (
            model.wide(CELLS, np.int16, 2**-14) if model.kind == "integer" else model.weights(CELLS)
        )

    operands = [
        *each(lambda gate: model.weights(CELLS, width, scale=scales[gate])),
        *each(lambda gate: model.weights(*recurrent, scale=scales[3 - gate])),
        *each(peephole, [gate and "peephole" in features for gate in gates[:3]]),
        *each(lambda gate: model.wide(CELLS, np.int32, bias_scales[gate])),
        model.weights(outputs, CELLS) if "projection" in features else -1,
        model.wide(outputs, np.int32, 0.008 / 128) if "projection" in features else -1,
    ]
    return operands, outputs


def add_lstm(model, name, shape, features, options):
    x = model.source(*shape)
    operands, outputs = lstm_weights(model, features)
    operands += [model.state(outputs, zero=-3), model.state(CELLS, dtype=np.int16, scale=2**-11)]
    for gate in range(4):
        has_norm = "norm" in features and (gate > 0 or "coupled" not in features)
        operands.append(model.wide(CELLS, np.int16, 2**-13) if has_norm else -1)
    between = None
    if model.kind == "integer":
        between = [model.tensor((0,), np.int16, scale=2**-11) for _ in range(4)]
        between.append(model.tensor((0,), np.int8, scale=1 / 128, zero=-3))
    y = model.activation((*shape[:-1], outputs), zero=-3)
    model.outputs = [model.op(name, [x, *operands], y, options, intermediates=between)]


@pytest.mark.parametrize("kind", ["float", "hybrid", "asymmetric", "integer"])
@pytest.mark.parametrize(
    "features", ["", "coupled time_major", "peephole", "projection", "coupled peephole norm"]
)
def test_a_sequence_lstm(kind, features):
    model = Layer(kind)
    time_major = "time_major" in features
    options = table(
        "UnidirectionalSequenceLSTMOptions",
        fused_activation_function=TANH,
        cell_clip=0.8 if "peephole" in features else 0,
        proj_clip=0 if kind == "asymmetric" else 0.4,  # It would put a zero point on a tie.
        time_major=time_major,
        **model.flags,
    )
    shape = (STEPS, BATCH, FEATURES) if time_major else (BATCH, STEPS, FEATURES)
    add_lstm(model, "UNIDIRECTIONAL_SEQUENCE_LSTM", shape, features, options)
    model.check(steps=int("norm" in features))


def test_an_lstm_with_diagonal_recurrent_weights():
    model = Layer("float")
    options = table(
        "UnidirectionalSequenceLSTMOptions",
        fused_activation_function=RELU,
        diagonal_recurrent_tensors=True,
    )
    add_lstm(model, "UNIDIRECTIONAL_SEQUENCE_LSTM", (BATCH, STEPS, FEATURES), "diagonal", options)
    model.check()


@pytest.mark.parametrize("kind", ["float", "asymmetric", "integer"])
def test_an_lstm_cell(kind):
    model = Layer(kind)
    options = table("LSTMOptions", fused_activation_function=TANH, **model.flags)
    add_lstm(model, "LSTM", (BATCH, FEATURES), "norm projection", options)
    model.check()


def test_the_basic_lstm_cell():
    model = Layer("float")
    weights = [model.weights(4 * CELLS, FEATURES + CELLS), model.weights(4 * CELLS)]
    inputs = [model.source(BATCH, FEATURES), model.state(CELLS), *weights, model.state(CELLS)]
    options = table("LSTMOptions", fused_activation_function=TANH, kernel_type=1)
    model.outputs = model.op("LSTM", inputs, [model.tensor() for _ in range(4)], options)[:2]
    model.check()


# Other cases meet faults in LiteRT. With the batch first, its LSTM misplaces the states of merged
# outputs and its RNN ignores an input apart. With time first, its hybrid RNN runs the steps again.
LINKS = pytest.mark.parametrize(
    ("kind", "auxiliary", "merged", "time_major"),
    [
        ("float", None, False, False),
        ("float", "joined", True, True),
        ("float", "apart", False, True),
        ("asymmetric", "joined", False, False),
    ],
)


def bidirectional_ends(model, auxiliary, merged, time_major):
    shape = (STEPS, BATCH, FEATURES) if time_major else (BATCH, STEPS, FEATURES)
    model.outputs = [model.tensor() for _ in range(1 if merged else 2)]
    flags = {"merge_outputs": merged, "time_major": time_major, "fused_activation_function": TANH}
    return model.source(*shape), model.source(*shape) if auxiliary else -1, flags | model.flags


@LINKS
def test_a_bidirectional_lstm(kind, auxiliary, merged, time_major):
    model = Layer(kind)
    x, second, flags = bidirectional_ends(model, auxiliary, merged, time_major)
    inputs = [x, *lstm_weights(model, "peephole")[0], *lstm_weights(model, "peephole")[0]]
    inputs += [*(model.state(CELLS) for _ in range(4)), second]
    inputs += [model.weights(CELLS, FEATURES) if auxiliary == "joined" else -1 for _ in range(8)]
    options = table("BidirectionalSequenceLSTMOptions", **flags)
    model.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, model.outputs, options)
    model.check()


def rnn_operands(model):
    weights = [model.weights(CELLS, FEATURES), model.weights(CELLS, CELLS)]
    return [*weights, model.wide(CELLS, None, None), model.state(CELLS)]


@LINKS
def test_a_bidirectional_rnn(kind, auxiliary, merged, time_major):
    model = Layer(kind)
    x, second, flags = bidirectional_ends(model, auxiliary, merged, time_major)
    inputs = [x, *rnn_operands(model), *rnn_operands(model), second]
    inputs += [model.weights(CELLS, FEATURES) if auxiliary == "joined" else -1 for _ in range(2)]
    options = table("BidirectionalSequenceRNNOptions", **flags)
    model.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, model.outputs, options)
    model.check()


@pytest.mark.parametrize("kind", ["float", "hybrid", "asymmetric"])
@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("RNN", "RNNOptions", (BATCH, FEATURES)),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNNOptions", (BATCH, STEPS, FEATURES)),
    ],
)
def test_an_rnn(kind, name, options, shape):
    model = Layer(kind)
    options = table(options, fused_activation_function=RELU, **model.flags)
    model.outputs = [model.op(name, [model.source(*shape), *rnn_operands(model)], None, options)]
    model.check()


@pytest.mark.parametrize("kind", ["float", "hybrid", "asymmetric", "integer"])
def test_svdf(kind):
    model = Layer(kind)
    rank, memory = 2, 3
    filters = CELLS * rank
    in_time = (
        model.numbers((filters, memory), np.int16, 2**-12)
        if kind == "integer"
        else model.weights(filters, memory)
    )
    inputs = [model.source(BATCH, FEATURES), model.weights(filters, FEATURES), in_time]
    inputs += [
        model.wide(CELLS, np.int32, 2**-22),
        model.state(filters * memory, dtype=np.int16, scale=2**-10),
    ]
    options = table("SVDFOptions", rank=rank, fused_activation_function=RELU, **model.flags)
    model.outputs = [
        model.op("SVDF", inputs, model.activation((BATCH, CELLS), scale=0.02), options)
    ]
    model.check()


def test_without_a_state_each_call_starts_afresh():
    model = Layer("float")
    model.outputs = [model.op("RNN", [model.source(BATCH, FEATURES), *rnn_operands(model)])]
    loaded = twite.load(bytes(model))
    x = sample((BATCH, FEATURES))
    state = loaded.new_state()
    first, second = (next(iter(loaded.run(x, state=state).values())) for _ in range(2))
    assert not np.allclose(first, second)
    np.testing.assert_array_equal(next(iter(loaded.run(x).values())), first)
