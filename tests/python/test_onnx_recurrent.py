"""RNN, GRU and LSTM, with any number of steps and any batch."""

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import assert_agrees, parse

FEATURES, HIDDEN = 3, 5
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(kind, direction="forward", attributes="", rest="", inputs=""):
    """`rest` are the node's inputs after the weights, and `inputs` the graph's after x."""
    directions = 2 if direction == "bidirectional" else 1
    rows = GATES[kind] * HIDDEN
    outputs = "y, h, c" if kind == "LSTM" else "y, h"
    return parse(
        f"""(float[t, n, {FEATURES}] x {inputs}) => ({outputs}) {{
            {outputs} = {kind}<hidden_size = {HIDDEN}, direction = "{direction}" {attributes}>(
                x, w, r {rest})
        }}""",
        w=noise((directions, rows, FEATURES), 1) / 2,
        r=noise((directions, rows, HIDDEN), 2) / 2,
        b=noise((directions, 2 * rows), 3) / 2,
        p=noise((directions, 3 * HIDDEN), 4) / 2,
    )


SEQUENCES = [[noise((t, n, FEATURES))] for t, n in [(6, 2), (1, 1), (3, 4)]]


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("rest", ["", ", b"], ids=["plain", "bias"])
def test_directions(save, kind, direction, rest):
    assert_agrees(save(layer(kind, direction, rest=rest)), *SEQUENCES)


@pytest.mark.parametrize("kind", GATES)
def test_lengths_and_first_states(save, kind):
    rest = ", b, lengths, first" + (", first, p" if kind == "LSTM" else "")
    inputs = f", int32[n] lengths, float[2, n, {HIDDEN}] first"
    model = layer(kind, "bidirectional", rest=rest, inputs=inputs)
    cases = [
        (noise((t, len(each), FEATURES)), np.int32(each), noise((2, len(each), HIDDEN), 5))
        for t, each in [(5, [5, 1, 3]), (4, [2]), (2, [0, 2])]
    ]
    assert_agrees(save(model), *cases)


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("RNN", "clip = 0.4"),
        ("GRU", "clip = 0.4"),
        ("LSTM", "clip = 0.4"),
        ("GRU", "linear_before_reset = 1"),
        ("LSTM", "input_forget = 1"),
        ("RNN", 'activations = ["Relu"]'),
        ("GRU", 'activations = ["Softsign", "Elu"], activation_alpha = [0.7]'),
        (
            "GRU",
            """activations = ["Sigmoid", "ScaledTanh"],
            activation_alpha = [0.7], activation_beta = [1.5]""",
        ),
        (
            "LSTM",
            """activations = ["HardSigmoid", "LeakyRelu", "Affine"],
            activation_alpha = [0.3, 0.1, 0.5], activation_beta = [0.4, 0.2]""",
        ),
    ],
)
def test_attributes(save, kind, attributes):
    assert_agrees(save(layer(kind, attributes=", " + attributes, rest=", b")), *SEQUENCES)


def test_an_unknown_activation_is_named(save):
    with pytest.raises(twite.UnsupportedError, match="Mish"):
        twite.load(save(layer("RNN", attributes=', activations = ["Mish"]')))


def test_a_bias_of_the_wrong_size_is_an_error(save):
    with pytest.raises(twite.InvalidModelError, match=r"input 3 .* must be \[1, 40\]"):
        twite.load(save(layer("LSTM", rest=", p")))
