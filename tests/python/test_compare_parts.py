"""The statistics, the cache, the routes and the scheduling of twite-compare."""

import itertools

import numpy as np
import onnx
import pytest
from twite.compare import answers, cache, stats
from twite.compare.accuracy import Labelled
from twite.compare.device import Device, Job, Session, Start, Turn
from twite.compare.models import Model, Workshop, describe
from twite.compare.results import Cell, CellError
from twite.compare.rounds import Entrant, Method, Row
from twite.compare.runtimes import Kind, routes

from builders import make_model, node, value


@pytest.mark.parametrize(("count", "low", "high"), [(6, 1, 6), (10, 2, 9), (20, 6, 15)])
def test_the_interval_has_the_ranks_of_the_sign_test(count, low, high):
    ratio = stats.paired(range(count, 0, -1), [1] * count)
    assert (ratio.low, ratio.value, ratio.high) == (low, (count + 1) / 2, high)


def test_too_few_rounds_give_no_interval():
    assert not stats.paired([2] * 5, [1] * 5).is_bounded


@pytest.mark.parametrize(("ratio_of", "drift"), [(stats.paired, 0.5), (stats.unpaired, 0)])
def test_the_interval_holds_the_true_ratio_and_not_another(ratio_of, drift):
    rng, ratios = np.random.default_rng(0), []
    for _ in range(1000):
        speed = rng.lognormal(0, drift, 10)
        ratios.append(ratio_of(*(k * speed * rng.lognormal(0, 0.05, 10) for k in (2, 1))))
    assert 0.94 < np.mean([r.low <= 2 <= r.high for r in ratios]) < 0.99
    assert np.mean([r.low <= 2.4 <= r.high for r in ratios]) < 0.01


def test_many_rounds_get_nearly_the_exact_interval(monkeypatch):
    rng = np.random.default_rng(0)
    times, base = rng.lognormal(0, 0.1, 60), rng.lognormal(0, 0.1, 70)
    near = stats.unpaired(times, base)
    monkeypatch.setattr(stats, "EXACT_ROUNDS", 100)
    exact = stats.unpaired(times, base)
    assert (near.low, near.high) == pytest.approx((exact.low, exact.high), rel=2e-4)


def test_an_interrupted_making_leaves_nothing(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.made(tmp_path / "model", interrupted)
    assert not list(tmp_path.iterdir())
    cache.made(tmp_path / "model", lambda folder: (folder / "whole").touch())
    assert [f.name for f in cache.made(tmp_path / "model", interrupted).iterdir()] == ["whole"]


def test_each_runtime_gets_its_own_quantizer():
    suite = {Kind("pt2"), Kind("onnx")}
    for format_, function in {"xml": "quantizers.openvino", "tflite": "quantizers.tflite"}.items():
        assert routes(suite, Kind(format_, True))[0][-1].function == function
    assert not routes({Kind("onnx", True)}, Kind("xml"))


@pytest.mark.parametrize(
    ("name", "int8"), [("mlperf_kws_dynrange", True), ("mp_face_detection_full_sparse_f16", False)]
)
def test_a_file_with_float_inputs_is_known_by_its_weights(shared, name, int8):
    assert describe(shared / f"data/models/tflite/{name}.tflite").kind == Kind("tflite", int8)


def test_external_weights_are_found_in_a_folder_too(tmp_path):
    (tmp_path / "sub").mkdir()
    external = {"save_as_external_data": True, "location": "sub/w", "size_threshold": 0}
    nodes, weights = [node("Add", ["x", "w"], ["y"])], {"w": np.ones(4, np.float32)}
    model = make_model(nodes, [value("x", [4])], [value("y", [4])], weights)
    onnx.save(model, tmp_path / "net.onnx", **external)
    assert describe(tmp_path / "net.onnx").companions == (tmp_path / "sub/w",)


def test_outputs_may_change_places_and_layout_but_not_values():
    image, scores = np.arange(24.0).reshape(1, 2, 3, 4), np.array([[1, -np.inf]])
    assert answers.check([scores[0], image.transpose(0, 2, 3, 1)], [image, scores], 1e-3) == 0
    for wrong in ([image, image], [image], [image.reshape(1, 3, 4, 2), scores], [image, -scores]):
        with pytest.raises(CellError, match="wrong answer"):
            answers.check(wrong, [image, scores], 1e-3)


def test_imagenets_names_fit_a_model_with_or_without_a_background():
    names = [f"n{number}" for number in range(1000)]
    for first, shifts in ([], [0, 1]), (["background"], [-1, 0]):
        assert [Labelled([], first + names, None).shift(n) for n in (1000, 1001)] == shifts
    with pytest.raises(ValueError, match="10 classes are named"):
        Labelled([], names[:10], None).shift(1000)


class Cramped(Device, Session):
    """Has room to keep one session."""

    name, start = "cramped", Start()

    def __init__(self):
        self.now, self.most, self.clock = 0, 0, itertools.count(1)

    def connect(self): ...

    def has_room(self, job):
        return self.now == 0

    def open(self, job):
        self.now += 1
        self.most = max(self.most, self.now)
        return self

    def turn(self, seconds):
        return Turn([next(self.clock)])

    def close(self):
        self.now -= 1


def test_cells_that_do_not_fit_together_still_take_turns(tmp_path):
    device, model = Cramped(), Model("m", Workshop(tmp_path, None))
    jobs = [Job(Cell("m", name, "cpu", "f32", 1), name, (), {}, 1) for name in "abcd"]
    row = Row(device, [Entrant(job, model, None, None) for job in jobs], lambda *_: None)
    rounds = [outcome.figures.rounds_ms for outcome in row.measure(Method(2, 0, 1, {})).values()]
    assert rounds == [(1, 8), (2, 7), (3, 6), (4, 5)]
    assert (device.most, device.now) == (2, 0)
