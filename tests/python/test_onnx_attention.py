"""What the node tests of attention, losses and transforms miss: changing sizes, and bad input."""

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import assert_agrees, ints, parse


def test_decoding_with_a_cache_and_a_mask(save):
    model = parse(
        """(float[n, t, 32] q, float[n, t, 16] k, float[n, t, 16] v, bool[n, 1, t, all] mask,
            float[n, 2, p, 8] pk, float[n, 2, p, 8] pv) => (y, keys, values) {
            y, keys, values = Attention<is_causal = 1, q_num_heads = 4, kv_num_heads = 2>(
                q, k, v, mask, pk, pv)
        }""",
        opset=24,
    )

    def case(batch, tokens, past):
        mask = noise((batch, 1, tokens, past + tokens), 5) > -0.5
        mask[..., 0] = True
        fresh = [noise((batch, tokens, width), seed) for seed, width in enumerate([32, 16, 16])]
        return (*fresh, mask, noise((batch, 2, past, 8), 3), noise((batch, 2, past, 8), 4))

    assert_agrees(save(model), case(2, 5, 0), case(2, 1, 5), case(1, 3, 70))


@pytest.mark.parametrize("length", [16, 37])
def test_spectrogram_of_any_length(save, length):
    model = parse(
        """(float[n, t, 1] x) => (y) {
            window = HannWindow(size)
            y = STFT(x, step, window, size)
        }""",
        size=np.int64(16),
        step=np.int64(5),
    )
    assert_agrees(save(model), (noise((2, length, 1)),), (noise((1, 100, 1)),))


@pytest.mark.parametrize("length", [4, 7, 12])
def test_transforms_that_cut_or_pad(length):
    text = """(float[2, 7, 1] x, float[2, 4, 2] z, int64 n) => (full, half, real) {
        full = DFT(x, n)
        half = DFT<onesided = 1>(x, n)
        real = DFT<onesided = 1, inverse = 1>(z, n)
    }"""
    x, z = noise((2, 7, 1)), noise((2, 4, 2))
    y = twite.load(parse(text).SerializeToString()).run({"x": x, "z": z, "n": np.int64(length)})
    np.testing.assert_allclose(y["full"] @ [1, 1j], np.fft.fft(x[..., 0], length), atol=1e-5)
    np.testing.assert_allclose(y["half"] @ [1, 1j], np.fft.rfft(x[..., 0], length), atol=1e-5)
    np.testing.assert_allclose(y["real"][..., 0], np.fft.irfft(z @ [1, 1j], length), atol=1e-5)


@pytest.mark.parametrize("wrong", [-1, 4])
@pytest.mark.parametrize(
    ("declared", "body"),
    [
        ("int64[1]", "y = SoftmaxCrossEntropyLoss(row, i)"),
        ("int64[1]", "y = TensorScatter(table, entry, i)"),
        ("int64[1, 1]", "y = GroupedMatMul(row, groups, i)"),
        ("int64[1, 1]", "y = RotaryEmbedding<num_heads = 1>(entry, angles, angles, i)"),
    ],
)
def test_an_index_out_of_range_is_an_error_and_the_model_works_afterwards(declared, body, wrong):
    shapes = {
        "row": (1, 4),
        "table": (1, 4, 4),
        "entry": (1, 1, 4),
        "groups": (4, 4, 2),
        "angles": (4, 2),
    }
    weights = {name: noise(shape) for name, shape in shapes.items()}
    model = twite.load(
        parse(f"({declared} i) => (y) {{ {body} }}", 29, **weights).SerializeToString()
    )
    shape = model.inputs[0].shape
    before = model.run(ints(3).reshape(shape))["y"]
    with pytest.raises(twite.Error, match="index"):
        model.run(ints(wrong).reshape(shape))
    np.testing.assert_array_equal(model.run(ints(3).reshape(shape))["y"], before)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Attention(x, x, x)", "q_num_heads is missing|kv_num_heads is missing"),
        ("y = Attention<q_num_heads = 0, kv_num_heads = 1>(x, x, x)", "no number of heads"),
        ("y = Attention<q_num_heads = 5, kv_num_heads = 5>(x, x, x)", "divide among the heads"),
        ('y = Attention<q_num_heads = 2, kv_num_heads = 2>(x, x, x, "", x)', "only one of past"),
        ("y, s = LinearAttention<q_num_heads = 2, kv_num_heads = 2>(x, x, x)", "needs its input 4"),
        ("y = RotaryEmbedding<num_heads = 2>(x, x, x)", "one angle for each pair"),
        ("y = DFT(x)", "must have size 1 or 2"),
    ],
)
def test_a_node_that_makes_no_sense_says_why(body, words):
    with pytest.raises(twite.Error, match=words):
        twite.load(parse(f"(float[1, 3, 12] x) => (y) {{ {body} }}", 29).SerializeToString())
