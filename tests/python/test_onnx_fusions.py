"""The operators that ONNX Runtime's optimizers write, against ONNX Runtime."""

import re

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import assert_agrees, ints, parse

ANGLES = np.outer(np.arange(12), 0.5 ** np.arange(8)).astype(np.float32)
WEIGHTS = {
    "w": noise((16, 16), 1) / 4,
    "qkv": noise((16, 48), 2) / 4,
    "filters": noise((4, 2, 3, 3), 3) / 4,
    "a": noise(16, 4),
    "b": noise(16, 5),
    "c": noise(16, 6),
    "b4": noise(4, 7),
    "b48": noise(48, 8),
    "words": noise((12, 16), 9),
    "places": noise((12, 16), 10),
    "kinds": noise((2, 16), 11),
    "cos": np.cos(ANGLES),
    "sin": np.sin(ANGLES),
    "cos2": np.cos(ANGLES[:, :2]),
    "sin2": np.sin(ANGLES[:, :2]),
}


def int32(values):
    return np.array(values, np.int32)


def fused(inputs, body):
    """A model of one node, whose outputs are the model's."""
    weights = {name: array for name, array in WEIGHTS.items() if re.search(rf"\b{name}\b", body)}
    outputs = ", ".join(re.findall(r"\w+", body.split("=")[0]))
    return parse(f"({inputs}) => ({outputs}) {{ {body} }}", **weights)


@pytest.mark.parametrize(
    "body",
    [
        "y = com.microsoft.Gelu(x)",
        "y = com.microsoft.BiasGelu(x, b)",
        "y = com.microsoft.FastGelu(x)",
        "y = com.microsoft.FastGelu(x, b)",
        "y = com.microsoft.QuickGelu(x)",
        "y = com.microsoft.QuickGelu<alpha = 1.0>(x)",
        "y = com.microsoft.FusedMatMul<alpha = 0.3, transB = 1>(x, z)",
        "y = com.microsoft.FusedMatMul<transA = 1>(x, z)",
        "y = com.microsoft.FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>(x, z)",
        "y = com.microsoft.FusedMatMul<transBatchA = 1, transBatchB = 1, transA = 1>(x, z)",
        "y = com.microsoft.TransposeMatMul<alpha = 2.0, transB = 1>(x, w)",
        "y = SimplifiedLayerNormalization<epsilon = 0.1, axis = -1, stash_type = 1>(x, a)",
        "y = com.microsoft.SkipLayerNormalization(x, z, a)",
        'y, "", "", s = com.microsoft.SkipLayerNormalization<epsilon = 0.1>(x, z, a, b, c)',
        "y = com.microsoft.SkipSimplifiedLayerNormalization(x, z, a)",
        'y, "", "", s = com.microsoft.SkipSimplifiedLayerNormalization(x, z, a, c)',
    ],
)
def test_on_tokens(save, body):
    model = fused("float[n, t, 16] x, float[n, t, 16] z", body)
    assert_agrees(save(model), *[(noise(s), noise(s, 1)) for s in [(2, 5, 16), (1, 1, 16)]])


@pytest.mark.parametrize(
    "activation",
    [
        '"Relu"',
        '"Tanh"',
        '"Sigmoid"',
        '"LeakyRelu", activation_params = [0.3]',
        '"Clip", activation_params = [-0.5, 0.7]',
        '"HardSigmoid", activation_params = [0.3, 0.4]',
    ],
)
@pytest.mark.parametrize("inputs", ["x, filters", "x, filters, b4, x"])
def test_fused_conv(save, activation, inputs):
    attributes = f"group = 2, pads = [1, 1, 1, 1], activation = {activation}"
    model = fused("float[n, 4, h, 6] x", f"y = com.microsoft.FusedConv<{attributes}>({inputs})")
    assert_agrees(save(model), (noise((2, 4, 5, 6)),))


@pytest.mark.parametrize(
    "activation",
    [
        '"Relu"',
        '"Softsign"',
        '"Elu", activation_alpha = 0.6',
        '"LeakyRelu", activation_alpha = 0.3',
        '"HardSigmoid", activation_alpha = 0.3, activation_beta = 0.4',
        '"Selu", activation_alpha = 1.5, activation_gamma = 0.8',
    ],
)
def test_fused_gemm(save, activation):
    attributes = f"alpha = 0.5, beta = 2.0, transB = 1, activation = {activation}"
    model = fused("float[n, 16] x", f"y = com.microsoft.FusedGemm<{attributes}>(x, w, b)")
    assert_agrees(save(model), (noise((3, 16)),))


@pytest.mark.parametrize(
    "body",
    [
        "y, m = com.microsoft.EmbedLayerNormalization(i, s, words, places, kinds, a, b, mask)",
        'y, m, e = com.microsoft.EmbedLayerNormalization(i, "", words, places, "", a, b, "", p)',
    ],
)
def test_embedding(save, body):
    model = fused("int32[n, t] i, int32[n, t] s, int32[n, t] mask, int32[n, t] p", body)
    ids, flags = int32([[3, 11, 0], [7, 7, 1]]), int32([[1, 1, 0], [1, 0, 0]])
    assert_agrees(save(model), (ids, 1 - flags, flags, 11 - ids))
    for wrong in (12, -1):
        with pytest.raises(twite.Error, match="index"):
            twite.load(save(model)).run({"i": flags * wrong, "s": flags, "mask": flags, "p": ids})


PADDINGS = {
    "ends": ("int32[m]", int32([5, 2])),
    "ends and starts": ("int32[m]", int32([5, 4, 0, 2])),
    "keys": ("int32[n, k]", int32([[1, 0, 1, 1, 0], [1, 1, 1, 0, 0]])),
    "pairs": ("int32[n, t, k]", int32(noise((2, 5, 5)) > 0) | int32(np.eye(5))),
}


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize(
    "attributes",
    ["", ", scale = 0.7, mask_filter_value = -2.0", ", qkv_hidden_sizes = [12, 12, 24]"],
)
def test_attention_with_padding(save, padding, attributes):
    declared, mask = PADDINGS[padding]
    body = f"y = com.microsoft.Attention<num_heads = 2{attributes}>(x, qkv, b48, mask)"
    model = fused(f"float[n, t, 16] x, {declared} mask", body)
    assert_agrees(save(model), (noise((2, 5, 16)), mask))


@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_a_past(save, causal):
    attributes = f"num_heads = 2, unidirectional = {causal}"
    body = f'y, present = com.microsoft.Attention<{attributes}>(x, qkv, b48, "", past)'
    model = fused("float[n, t, 16] x, float[2, n, 2, p, 8] past", body)
    lengths = [(3, 0), (1, 3), (2, 4)]
    assert_agrees(save(model), *[(noise((2, t, 16)), noise((2, 2, 2, p, 8))) for t, p in lengths])


def test_attention_with_a_bias(save):
    body = 'y = com.microsoft.Attention<num_heads = 2>(x, qkv, b48, "", "", bias)'
    model = fused("float[n, t, 16] x, float[1, 2, t, t] bias", body)
    assert_agrees(save(model), (noise((2, 3, 16)), noise((1, 2, 3, 3))))


@pytest.mark.parametrize("padding", ["ends", "keys", "pairs"])
def test_multi_head_attention(save, padding):
    declared, mask = PADDINGS[padding]
    inputs = f"float[n, t, 16] q, float[n, k, 16] x, float[n, k, 16] v, {declared} mask"
    body = "y = com.microsoft.MultiHeadAttention<num_heads = 4>(q, x, v, b48, mask, bias)"
    tokens = [noise((2, 5, 16), seed) for seed in range(3)]
    model = fused(f"{inputs}, float[n, 1, t, k] bias", body)
    assert_agrees(save(model), (*tokens, mask, noise((2, 1, 5, 5))))


def test_multi_head_attention_over_keys_in_heads(save):
    inputs = "float[n, t, 16] q, float[n, 4, s, 4] k, float[n, 4, s, 4] v"
    model = fused(inputs, "y = com.microsoft.MultiHeadAttention<num_heads = 4>(q, k, v, b48)")
    assert_agrees(save(model), (noise((2, 3, 16)), noise((2, 4, 7, 4), 1), noise((2, 4, 7, 4), 2)))


def test_multi_head_attention_with_a_past(save):
    model = fused(
        "float[n, t, 16] x, float[n, 4, p, 4] k, float[n, 4, p, 4] v",
        "y, keys, values = com.microsoft.MultiHeadAttention<num_heads = 4, unidirectional = 1>"
        '(x, x, x, b48, "", "", k, v)',
    )
    cases = [
        (noise((2, t, 16)), noise((2, 4, p, 4), 1), noise((2, 4, p, 4), 2))
        for t, p in [(3, 0), (1, 3), (2, 4)]
    ]
    assert_agrees(save(model), *cases)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("attributes", "more"),
    [
        ("", ""),
        (", scale = 0.4, softcap = 2.0", ""),
        (", local_window_size = 2", ""),
        (", do_rotary = 1", ", cos, sin"),
        (", do_rotary = 1, rotary_interleaved = 1", ", cos, sin, at"),
        ("", ', "", "", "", bias'),
    ],
)
def test_group_query_attention(save, packed, attributes, more):
    widths = {"q": 128} if packed else {"q": 64, "k": 32, "v": 32}
    declared = "".join(f"float[n, t, {width}] {name}, " for name, width in widths.items())
    first = 'q, "", ""' if packed else "q, k, v"
    model = fused(
        f"{declared} float[n, 2, p, 16] pk, float[n, 2, p, 16] pv, int32[n] last, int32 total, "
        "int64[n, t] at, float[1, 4, t, s] bias",
        f"y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2"
        f"{attributes}>({first}, pk, pv, last, total{more})",
    )

    def case(tokens, room, ends):
        batch = len(ends)
        fresh = [noise((batch, tokens, width), seed) for seed, width in enumerate(widths.values())]
        past = [noise((batch, 2, room, 16), seed) for seed in (3, 4)]
        at = np.tile(np.arange(tokens) + 2, (batch, 1))
        bias = noise((1, 4, tokens, max(ends)), 5)
        return (*fresh, *past, int32(ends) - 1, int32(max(ends)), at, bias)

    prompt, step, uneven_step = case(4, 0, [4, 4]), case(1, 4, [5, 5]), case(1, 5, [3, 6])
    second_chunk, room_to_spare = case(3, 4, [7]), case(1, 10, [6, 4])
    assert_agrees(save(model), prompt, step, uneven_step, second_chunk, room_to_spare)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(
    ("shape", "attributes", "tables"),
    [
        ((2, 3, 32), "", "cos, sin"),
        ((2, 4, 3, 16), "", "cos, sin"),
        ((2, 3, 32), ", num_heads = 4, rotary_embedding_dim = 4", "cos2, sin2"),
    ],
)
@pytest.mark.parametrize("at", [ints(5), ints(4, 0, 11, 1, 2, 3).reshape(2, 3)], ids=np.ndim)
def test_rotary_embedding(save, interleaved, shape, attributes, tables, at):
    model = fused(
        f"float{list(shape)} x, int64{list(at.shape)} at",
        f"y = com.microsoft.RotaryEmbedding<interleaved = {interleaved}{attributes}>"
        f"(x, at, {tables})",
    )
    assert_agrees(save(model), (noise(shape), at))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = com.microsoft.MoE(x)", "com.microsoft:MoE (1 node): the operator is not"),
        ("y = com.microsoft.nchwc.ReorderInput(x)", "ORT_ENABLE_EXTENDED"),
        ("y = com.microsoft.Attention<num_heads = 2, do_rotary = 1>(x, qkv)", "do_rotary = 1"),
        ("y = com.microsoft.MultiHeadAttention<num_heads = 2>(x)", "packed together"),
        ('y = com.microsoft.FusedGemm<activation = "Loop">(x, w)', 'activation = "Loop"'),
        ("y, mean = com.microsoft.SkipLayerNormalization(x, x, a)", 'output 1, "mean"'),
    ],
)
def test_the_rest_is_refused_by_name(save, body, words):
    with pytest.raises(twite.UnsupportedError, match=re.escape(words)):
        twite.load(save(fused("float[n, t, 16] x", body)))
