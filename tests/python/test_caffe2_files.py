"""Opening a pair of Caffe2 nets: each way in, the published ones, and wrong or damaged files."""

import json

import numpy as np
import onnx
import pytest
import twite
from PIL import Image

from caffe2_cases import CASES, assert_same, conv, rand
from caffe2_writer import fill, init_net, net, op, pair, write_pair
from oracle import load_oracle
from test_published_models import photo

WEIGHTS = {"w": rand(16, 3, 3, 3), "b": rand(16), "fc_w": rand(2, 16), "fc_b": rand(2)}
OPS = [
    op("Conv", "data w b", "a", kernel=3),
    op("AveragePool", "a", "a", global_pooling=1),
    op("FC", "a fc_w fc_b"),
]
INIT, PREDICT = pair(OPS, WEIGHTS, ["data"])
SUBJECTS = {
    "parrot.jpg": "macaw",
    "burger.jpg": "cheeseburger",
    "hot_dog.jpg": "hotdog",
    "dragonfly.bmp": "dragonfly",
}
X = rand(2, 3, 6, 5)
Y = {"y": conv(X, WEIGHTS["w"], WEIGHTS["b"]).mean((2, 3)) @ WEIGHTS["fc_w"].T + WEIGHTS["fc_b"]}


def test_a_pair_opens_in_either_order_or_as_a_folder(tmp_path):
    init, predict = write_pair(tmp_path, (INIT, PREDICT))
    (tmp_path / "mean.pb").write_text("not a net")
    for sources in (
        (init, predict),
        (predict, init),
        ([PREDICT, INIT],),
        (INIT, PREDICT),
        (tmp_path,),
    ):
        assert_same(twite.load(*sources).run({"data": X}), Y)
    assert_same(twite.load(init_net(WEIGHTS, packed=True), PREDICT).run(X), Y)
    info = twite.inspect(predict, init)
    assert (info.format, info.parameter_count) == ("caffe2", 482)
    with pytest.raises(twite.InvalidArgumentError, match="both as paths, or both as bytes"):
        twite.load(init, PREDICT)


@pytest.mark.parametrize(
    "stand_in",
    [
        op("ConstantFill", "", "data", shape=[1]),
        fill("data", np.zeros((1, 1), np.float32)),
        fill("data", rand(1, 3, 8, 8)),
    ],
    ids=["model zoo", "mobile_exporter", "whole workspace"],
)
def test_an_input_that_the_init_net_fills_stays_an_input(stand_in):
    init = net([stand_in, *(fill(*each) for each in WEIGHTS.items())])
    for listed in ["data", *WEIGHTS], [*WEIGHTS, "data"], []:
        model = twite.load(init, net(OPS, listed))
        assert [spec.name for spec in model.inputs] == ["data"]
        assert_same(model.run(X), Y)


def test_a_net_that_has_its_own_weights_opens_alone():
    assert_same(twite.load(net([*(fill(*each) for each in WEIGHTS.items()), *OPS])).run(X), Y)


def test_what_no_output_needs_is_left_out():
    ops = [*OPS, op("Accuracy", "y label", "accuracy")]
    assert_same(twite.load(INIT, net(ops, ["data", "label", *WEIGHTS], ["y"])).run(X), Y)


def test_results_come_before_the_blobs_that_an_exporter_lists_with_them():
    ops = [op("Concat", "x x", "a _dims"), op("Dropout", "a", "y _mask", is_test=1)]
    model = twite.load(pair(ops, {}, outputs=["_dims", "_mask", "y"]))
    assert_same(model.run(X), {"y": np.concatenate([X, X], 1), "_dims": np.int32([3, 3])})


def test_a_mask_is_an_input_of_bools():
    ops = [op("Not", "hidden", "shown"), op("Or", "shown forced", "c"), op("Where", "c x z")]
    model = twite.load(pair(ops, {"z": 0 * X}, inputs=["x", "hidden", "forced"]))
    inputs = {"x": X, "hidden": X > 0, "forced": X > 0.5}
    assert_same(model.run(inputs), {"y": np.where((X <= 0) | (X > 0.5), X, 0)})


def test_an_image_of_the_wrong_size_is_not_blamed_on_the_pair_alone():
    with pytest.raises(twite.Error, match="if the input's shape is right"):
        twite.load(pair([OPS[0], OPS[2]], WEIGHTS, ["data"])).run(X)


def without(name):
    return init_net({key: value for key, value in WEIGHTS.items() if key != name})


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([PREDICT], 'its init net is missing, which has weights such as "w"'),
        ([INIT], "its predict net is missing"),
        ([INIT, INIT], "both are init nets"),
        ([PREDICT, PREDICT], "both are predict nets"),
        ([without("fc_w"), PREDICT], 'the init net lacks the weight "fc_w"'),
        ([init_net({"other": X}), PREDICT], 'the init net lacks the weight "w"'),
        (
            [init_net(WEIGHTS | {"w": rand(16, 3, 5, 5)}), PREDICT],
            r'"w" is float32 \[16, 3, 5, 5\]',
        ),
        ([init_net(WEIGHTS | {"w": rand(16, 27)}), PREDICT], r'"w" is float32 \[16, 27\]'),
        ([init_net(WEIGHTS | {"b": rand(8)}), PREDICT], r'"b" is float32 \[8\].* 16 are needed'),
        ([init_net(WEIGHTS | {"fc_w": rand(2, 9)}), PREDICT], r'"fc_w" is float32 \[2, 9\]'),
        ([INIT[:500], PREDICT], "the first buffer: the file is truncated"),
        ([INIT, b""], "the second buffer is empty"),
        ([INIT, b"version https://git-lfs"], "the second buffer is a Git LFS pointer"),
        ([INIT, onnx.ModelProto(ir_version=8).SerializeToString()], "is no Caffe2 net"),
        ([b'name: "a"\nop {\n  type: "Relu"\n}'], "in text form"),
        (pair([op("Add", "w x", "w"), op("Relu", "w")], {"w": X}), 'overwrites the weight "w"'),
        (pair([op("Int8Relu")], {}), "neither net gives its scale"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_files_are_explained(sources, message):
    with pytest.raises(twite.Error, match=message):
        twite.load(*sources).run(X)


def test_a_folder_must_hold_one_pair(tmp_path):
    with pytest.raises(twite.FileError, match="it is a folder"):
        twite.load(tmp_path)
    (tmp_path / "predict_net.pb").write_bytes(PREDICT)
    with pytest.raises(twite.InvalidModelError, match="its init net is missing"):
        twite.load(tmp_path)
    (tmp_path / "init_net.pb").write_text("version https://git-lfs")
    with pytest.raises(twite.FileError, match=r'init_net.pb" is a Git LFS pointer'):
        twite.load(tmp_path)
    write_pair(tmp_path, (INIT, PREDICT))
    (tmp_path / "older.pb").write_bytes(INIT)
    with pytest.raises(twite.FileError, match=r'not one pair: "init_net.pb" "older.pb" "predict'):
        twite.load(tmp_path)


def test_a_wrong_input_is_named_with_what_was_expected():
    model = twite.load(INIT, PREDICT)
    takes = r"the model takes: data float32 \[batch, 3, height, width\]"
    with pytest.raises(twite.InvalidInputError, match=f'unknown input "image"\n  {takes}'):
        model.run({"image": X})
    for wrong in X[:, :2], X[0]:
        with pytest.raises(twite.InvalidInputError, match=r'"data": expected float32 \[batch, 3,'):
            model.run(wrong)


@pytest.mark.parametrize("name", ["conv_sides", "lstm", "stylizer", "int8_FC", "slice_by_blobs"])
def test_damage_gives_an_error_or_an_answer(name):
    case = CASES[name]
    refused = 0
    for which, whole in enumerate(case.nets):
        places = [place for place in range(len(whole)) if place < 90 or which == 1]
        damaged = [whole[:place] for place in places]
        for flip in 0x01, 0x04, 0x80:
            damaged += [whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :] for at in places]
        for content in damaged:
            try:
                twite.load(content, case.nets[1 - which], threads=1).run(case.inputs)
            except twite.Error as error:
                assert not isinstance(error, twite.InternalError), error
                refused += 1
    assert refused > len(case.nets[1])


def test_damage_inside_a_large_weight_is_found():
    place = INIT.index(WEIGHTS["w"].ravel()[200].tobytes()) - 1
    with pytest.raises(twite.InvalidModelError, match=f"damaged at byte {place}, in a weight"):
        twite.load(INIT[:place] + b"\0" + INIT[place + 1 :], PREDICT)


def test_every_command_takes_a_pair(shell, tmp_path):
    nets = write_pair(tmp_path / "nets", (INIT, PREDICT))
    np.save(tmp_path / "x.npy", X)
    np.savez(tmp_path / "data.npz", data=rand(8, 3, 6, 5), labels=np.arange(8) % 2)
    np.savez(tmp_path / "samples.npz", data=rand(8, 3, 6, 5))
    for model in nets, nets[::-1], ["nets"]:
        shell("run", *model, "-i", "x.npy", "-o", "out")
        assert_same({"y": np.load(tmp_path / "out/y.npy")}, Y)
    assert json.loads(shell("inspect", *nets, "--json").stdout)["format"] == "caffe2"
    assert "init net is missing" in shell("inspect", nets[1]).stdout
    assert "median" in shell("bench", *nets, "--shape", "1x3x8x8", "--runs", "2").stdout
    shell("train", *nets, "--data", "data.npz", "--epochs", "1", "-o", "tuned.onnx")
    shell("quantize", *nets, "--data", "samples.npz", "-o", "small.onnx")
    for name in "tuned.onnx", "small.onnx":
        assert load_oracle(tmp_path / name)({"data": X})["y"].shape == (2, 2)
    for model in nets, ["nets"]:
        assert "would replace" in shell("quantize", *model, "-o", nets[0], status=1).stderr
    shell("convert", *nets, "-o", "same.onnx")
    assert_same(load_oracle(tmp_path / "same.onnx")({"data": X}), Y)
    for models in [*nets, "same.onnx"], ["same.onnx", "nets"], nets, ["nets", *nets[::-1]]:
        assert "they agree" in shell("diff", *models, "-i", "x.npy").stdout
    assert "would replace" in shell("convert", "nets", "-o", nets[0], status=1).stderr
    assert "an input goes after -i" in shell("run", nets[1], "x.npy", status=2).stderr


@pytest.fixture(scope="module")
def squeezenet(shared):
    """The published predict net, and an init net with the weights of the ONNX file."""
    graph = onnx.load(shared / "data/models/onnx/squeezenet_f16.onnx").graph
    weights = {
        tensor.name.removesuffix("_0"): onnx.numpy_helper.to_array(tensor).astype(np.float32)
        for tensor in graph.initializer
    }
    predict = (shared / "data/models/caffe2/squeezenet_predict_net.pb").read_bytes()
    return twite.load(init_net(weights), predict)


@pytest.mark.parametrize(("name", "subject"), SUBJECTS.items())
def test_squeezenet_names_the_photo(shared, squeezenet, name, subject):
    x = photo(shared, name, 224, 224) - np.float32([104, 117, 123]).reshape(3, 1, 1)
    scores = squeezenet.run({"data": x})["softmaxout"]
    oracle = load_oracle(shared / "data/models/onnx/squeezenet_f16.onnx")
    expected = oracle({"data_0": x.astype(np.float16)})["softmaxout_1"]
    np.testing.assert_allclose(scores, expected, atol=2e-3)
    labels = (shared / "data/labels/imagenet_labels_1001.txt").read_text().splitlines()[1:]
    assert subject in labels[scores.argmax()]


def test_the_crayon_pair_stylizes_a_photo(shared, shell, tmp_path):
    nets = sorted((shared / "data/models/caffe2").glob("style_crayon_*"))
    parrot = shared / "data/photos/parrot.jpg"
    shell("run", *nets, "-i", parrot, "--size", "320x240", "-o", "out")
    bgra = np.load(tmp_path / "out/styled_int8_bgra.npy")
    picture = Image.open(tmp_path / "out/styled_int8_bgra.png")
    np.testing.assert_array_equal(picture, bgra[0, ..., 2::-1])

    source = Image.open(parrot).convert("RGB").resize((320, 240), Image.Resampling.BILINEAR)
    given = np.asarray(source.convert("RGBA"))[None, ..., [2, 1, 0, 3]]
    again = twite.load(nets).run(given)["styled_int8_bgra"]
    assert np.abs(again.astype(int) - bgra).mean() < 2  # The two decode a JPEG differently.
    coarse = [np.ravel(each.convert("L").resize((16, 12))) for each in (source, picture)]
    assert np.corrcoef(coarse)[0, 1] > 0.5


def test_mask_rcnn_lists_what_is_unsupported(shared):
    path = shared / "data/models/caffe2/maskrcnn2go_int8_predict_net.pb"
    lacking = ["BBoxTransform", "BoxWithNMSLimit", "GenerateProposals", "RoIAlign"]
    assert [use.name for use in twite.inspect(path).operators if use.unsupported] == lacking
    with pytest.raises(
        twite.UnsupportedError, match="(?s)init net is missing.*" + ".*".join(lacking)
    ):
        twite.load(path)
