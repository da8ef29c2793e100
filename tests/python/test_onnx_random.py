"""The random operators: their distributions, and what makes two draws differ or agree."""

import math

import numpy as np
import pytest
import twite

from snippets import BACKENDS, parse

COUNT = 20_000
# The Kolmogorov-Smirnov distance that true draws exceed once in a million times.
FARTHEST = math.sqrt(math.log(2e6) / (2 * COUNT))
ZEROS = np.zeros(COUNT, np.float32)


def load(text, **options):
    return twite.load(parse(text).SerializeToString(), **({"threads": 1, "seed": 1} | options))


def assert_follows(draws, cumulative):
    reached = np.array([cumulative(float(x)) for x in np.sort(draws, axis=None)])
    assert np.abs(reached - (np.arange(COUNT) + 0.5) / COUNT).max() < FARTHEST


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("body", "dtype", "low", "high"),
    [
        ("y = RandomUniform<shape = [100, 200]>()", "f4", 0, 1),
        ("y = RandomUniform<shape = [20000], dtype = 10>()", "f2", 0, 1),
        ("y = RandomUniformLike<low = -3.0, high = 5.0, dtype = 11>(x)", "f8", -3, 5),
    ],
)
def test_uniform(backend, body, dtype, low, high):
    y = load(f"(float[n] x) => (y) {{ {body} }}", backend=backend).run(ZEROS)["y"]
    assert y.dtype == dtype
    assert low <= y.min() and y.max() < high
    assert_follows(y, lambda x: (x - low) / (high - low))


@pytest.mark.parametrize(
    ("body", "mean", "scale"),
    [
        ("y = RandomNormal<shape = [200, 100]>()", 0, 1),
        ("y = RandomNormalLike<mean = 7.0, scale = 0.5>(x)", 7, 0.5),
    ],
)
def test_normal(body, mean, scale):
    y = load(f"(float[n] x) => (y) {{ {body} }}").run(ZEROS)["y"]
    assert_follows(y, lambda x: (1 + math.erf((x - mean) / scale / math.sqrt(2))) / 2)


def test_bernoulli():
    chances = np.array([0, 0.1, 0.7, 1], np.float32)
    model = load("(float[n, 4] x) => (y) { y = Bernoulli<dtype = 9>(x) }")
    y = model.run(np.tile(chances, (COUNT, 1)))["y"]
    assert not y[:, 0].any() and y[:, 3].all()
    np.testing.assert_allclose(y.mean(axis=0), chances, atol=FARTHEST)


def test_multinomial_takes_logits_and_never_draws_what_is_impossible():
    chances = np.array([[0, 0.2, 0, 0.8, 0], [0.1, 0.2, 0.3, 0.15, 0.25]])
    with np.errstate(divide="ignore"):
        logits = (np.log(chances) + 500).astype(np.float32)
    model = load(f"(float[n, c] x) => (y) {{ y = Multinomial<sample_size = {COUNT}>(x) }}")
    y = model.run(logits)["y"]
    assert (y.dtype, y.shape) == (np.int32, (2, COUNT))
    shares = np.array([np.bincount(row, minlength=5) for row in y]) / COUNT
    np.testing.assert_allclose(shares, chances, atol=FARTHEST)
    assert not shares[chances == 0].any()


def test_dropout_follows_its_mode():
    model = load("(float[n] x, float r, bool on) => (y, kept) { y, kept = Dropout(x, r, on) }")
    x = np.linspace(1, 2, COUNT, dtype=np.float32)
    y, kept = model.run({"x": x, "r": np.float32(0.25), "on": np.array(True)}).values()
    assert abs(kept.mean() - 0.75) < FARTHEST
    np.testing.assert_allclose(y, kept * x / 0.75, rtol=1e-6)
    y, kept = model.run({"x": x, "r": np.float32(0.25), "on": np.array(False)}).values()
    assert kept.all()
    np.testing.assert_array_equal(y, x)


@pytest.mark.parametrize("seed", ["", ", seed = 3.0"])
def test_each_node_call_and_trip_draws_anew(seed):
    draw = f"RandomUniform<shape = [8]{seed}>()"
    model = load(f"""(float[3, 1] x) => (a, b, nested, scanned, f, g) {{
        a = {draw}
        b = {draw}
        three = Constant<value = int64 {{3}}>()
        nested = Loop(three, ) <body = outer(int64 i, bool c) => (bool d, rows) {{
            d = Identity(c)
            rows = Loop(three, ) <body = inner(int64 j, bool e) => (bool h, row) {{
                h = Identity(e)
                row = {draw}
            }}>
        }}>
        scanned = Scan(x) <num_scan_inputs = 1, body = each(item) => (drawn) {{ drawn = {draw} }}>
        f = local.Draw()
        g = local.Draw()
    }}
    <domain: "local", opset_import: ["": 20]> Draw() => (y) {{ y = {draw} }}""")
    calls = [model.run(np.zeros((3, 1), np.float32)) for _ in range(4)]
    rows = np.concatenate([y.reshape(-1, 8) for outputs in calls for y in outputs.values()])
    assert len(np.unique(rows, axis=0)) == len(rows) == 4 * (2 + 9 + 3 + 2)


def test_what_a_seed_repeats():
    text = """(float[n] x) => (free, seeded, other) {
        free = RandomNormalLike(x)
        seeded = RandomNormalLike<seed = 5.0>(x)
        other = RandomNormalLike<seed = 6.0>(x)
    }"""

    def second_call(text, **options):
        model = load(text, **options)
        model.run(ZEROS[:8])
        return {name: y.tolist() for name, y in model.run(ZEROS[:8]).items()}

    first = second_call(text)
    assert second_call(text, threads=2) == first
    for seed in (2, None):
        again = second_call(text, seed=seed)
        assert again["free"] != first["free"]
        assert again["seeded"] == first["seeded"]
    assert second_call(text.replace("6.0", "7.0"))["other"] != first["other"]


def test_a_draw_can_choose_a_branch():
    model = load("""(float[1] x) => (y) {
        heads = Bernoulli<dtype = 9>(x)
        y = If(heads) <then_branch = a() => (p) { p = Identity(x) },
                       else_branch = b() => (q) { q = Neg(x) }>
    }""")
    assert {model.run(np.float32([0.5]))["y"][0] for _ in range(40)} == {0.5, -0.5}


def test_integers_are_not_drawn():
    with pytest.raises(twite.Error, match="random numbers must be floats, not int64"):
        load("(int64[2] x) => (y) { y = RandomUniformLike(x) }")
