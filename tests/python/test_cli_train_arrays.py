"""`twite train` on .npz, .npy and idx files, and on folders of photos."""

import gzip
import io
import random
import struct
import subprocess
import zipfile

import numpy as np
import pytest
from PIL import Image

from builders import identity, make_model, node, value
from train_shell import ONE_STEP, assert_one_step, blobs, linear, predict, weights_of

X, Y = blobs(12)
PIXELS = np.random.default_rng(2).integers(0, 256, (12, 4, 5), np.uint8)
SCALED = (PIXELS / 255).astype(np.float32)


@pytest.fixture
def train(save, shell):
    def run(model, data, *arguments, status=0):
        command = ("train", save(model), "--data", data, "-o", "out.onnx", *ONE_STEP, *arguments)
        return shell(*command, status=status)

    return run


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def test_data_cannot_unpack_past_the_memory_limit(train, tmp_path):
    zeros = np.zeros((1 << 20, 4), np.float32)
    np.savez_compressed(tmp_path / "data.npz", x=zeros, y=Y)
    (tmp_path / "data.gz").write_bytes(gzip.compress(zeros.tobytes()))
    for name in ("data.npz", "data.gz"):
        result = train(linear([4], 3), name, "--limit", "memory=30000000", status=1)
        assert 'more than 10000000 bytes, a third of the limit "memory"' in result.stderr


# ---- NumPy ---------------------------------------------------------------------------------------


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "names", ["x y", "X Y", "x_train y_train", "train_images train_labels", "arr_0 arr_1"]
)
def test_finds_the_arrays(train, tmp_path, out, write, names):
    inputs, targets = names.split()
    write(tmp_path / "d.npz", **{targets: Y, "notes": np.array([{}]), inputs: X.astype(">f8")})
    assert 'not used: "notes"' in train(linear([4], 3), "d.npz").stdout
    assert_one_step(out, X, Y, 3)


def test_reads_zip64(train, tmp_path, out, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    np.savez_compressed(tmp_path / "d.npz", x=X, y=Y)
    assert b"PK\6\6" in (tmp_path / "d.npz").read_bytes()
    train(linear([4], 3), "d.npz")
    assert_one_step(out, X, Y, 3)


def test_validates_on_the_test_arrays(train, tmp_path, out):
    wrong = (Y + (np.arange(12) < 3)) % 3
    np.savez(tmp_path / "d.npz", x_train=X, y_train=Y, x_test=X, y_test=wrong)
    assert "accuracy 75.0%" in train(linear([4], 3), "d.npz").stdout
    assert_one_step(out, X, Y, 3)


def test_takes_several_inputs_by_name_with_the_batch_on_any_axis(train, tmp_path, out):
    nodes = [
        node("Transpose", ["steps"], ["turned"]),
        node("Mul", ["turned", "gain"], ["x"]),
        node("MatMul", ["x", "w"], ["y"]),
    ]
    inputs = [value("steps", [4, "batch"]), value("gain", ["batch", 1])]
    zeros = {"w": np.zeros((4, 3), np.float32)}
    model = make_model(nodes, inputs, [value("y", ["batch", 3])], zeros)
    gain = np.arange(12.0)
    np.savez(tmp_path / "d.npz", gain=gain, steps=X.T, kind=Y)
    assert '"gain", "steps", "kind"' in train(model, "d.npz", status=1).stderr
    train(model, "d.npz", "--target", "kind")
    expected = (X * gain[:, None]).T @ (np.eye(3)[Y] - 1 / 3) / 12
    np.testing.assert_allclose(weights_of(out)["w"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [([4, 5], [1, 4, 5]), ([4, 5], [20]), ([20], [4, 5]), ([4, 5, 1], [1, 4, 5])],
)
def test_reshapes_examples(train, tmp_path, out, given, wanted):
    np.savez(tmp_path / "d.npz", x=SCALED.reshape(12, *given), y=Y)
    train(linear(wanted, 3), "d.npz")
    assert_one_step(out, SCALED.reshape(12, *wanted), Y, 3)


@pytest.mark.parametrize("stored_first", [False, True])
def test_moves_and_normalizes_channels(train, tmp_path, out, stored_first):
    last = np.random.default_rng(3).integers(0, 256, (12, 4, 5, 3), np.uint8)
    np.savez(tmp_path / "d.npz", x=last.transpose(0, 3, 1, 2) if stored_first else last, y=Y)
    x = ((last / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)
    x = x if stored_first else x.transpose(0, 3, 1, 2)
    train(linear(x.shape[1:], 3), "d.npz", "--normalize", "imagenet")
    assert_one_step(out, x, Y, 3)


def test_gives_integers_to_an_integer_input(train, tmp_path, out):
    model = linear([4], 3, dtype=np.int32)
    np.savez(tmp_path / "d.npz", x=np.round(X * 9), y=Y)
    train(model, "d.npz")
    assert_one_step(out, np.round(X * 9).astype(np.int32), Y, 3)
    np.savez(tmp_path / "d.npz", x=X, y=Y)
    assert "int32" in train(model, "d.npz", status=1).stderr


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X.reshape(12, 2, 2)[:, :1], "y": Y}, "is [1, 2]"),
        ({"x": X, "y": Y[:11]}, "12 examples, and 11 targets"),
        ({"x": X[:0], "y": Y[:0]}, "no examples"),
        ({"x": np.float32(1), "y": Y}, "no examples"),
        ({"x": X, "y": Y + 1}, "example 2 (counting from 0): the target 3 is not"),
        ({"x": X, "y": np.eye(5)[Y]}, "5 targets for each example"),
        ({"x": np.where(np.arange(12)[:, None] == 7, np.nan, X), "y": Y}, "example 7"),
        ({"x": X, "y": np.array([{}] * 12)}, "pickled"),
        ({"a": X, "y": Y}, 'no array for input "x"'),
    ],
)
def test_refuses_arrays_that_do_not_fit(train, tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    assert message in train(linear([4], 3), "d.npz", status=1).stderr


def test_does_not_reshape_a_picture_into_another(train, tmp_path):
    np.savez(tmp_path / "d.npz", x=SCALED, y=Y)
    assert "is [4, 5]" in train(linear([5, 4], 3), "d.npz", status=1).stderr


def test_a_damaged_archive_is_refused_or_read_rightly(cli, save, tmp_path, out):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, x=X, y=Y)
    sound = buffer.getvalue()
    command = [cli, "train", save(linear([4], 3)), "--data", "d", "-o", out, *map(str, ONE_STEP)]
    chance = random.Random(0)
    for trial in range(40):
        at = chance.randrange(len(sound))
        rest = bytes([sound[at] ^ 0xFF]) + sound[at + 1 :] if trial % 4 else b""
        (tmp_path / "d").write_bytes(sound[:at] + rest)
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
        assert result.returncode in (0, 1)
        if result.returncode == 0:
            assert_one_step(out, X, Y, 3)


def test_names_a_spreadsheet(train, tmp_path):
    with zipfile.ZipFile(tmp_path / "d.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    assert "save it as CSV" in train(linear([4], 3), "d.xlsx", status=1).stderr


def test_takes_two_npy_files(train, tmp_path, out):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    train(linear([4], 3), "x.npy", "--target", "y.npy")
    assert_one_step(out, X, Y, 3)


# ---- idx -----------------------------------------------------------------------------------------


def write_idx(path, array):
    code = {"uint8": 0x08, "int32": 0x0C, "float32": 0x0D}[array.dtype.name]
    content = struct.pack(f">2x2B{array.ndim}I", code, array.ndim, *array.shape)
    content += array.astype(array.dtype.newbyteorder(">")).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("train-images-idx3-ubyte", "train-labels-idx1-ubyte"),
        ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte"),
        ("train-images.idx3-ubyte", "train-labels.idx1-ubyte.gz"),
    ],
)
def test_finds_the_labels_beside_the_images(train, tmp_path, out, images, labels):
    write_idx(tmp_path / images, PIXELS)
    assert "--target" in train(linear([1, 4, 5], 3), images, status=1).stderr
    write_idx(tmp_path / labels, Y.astype(np.uint8))
    assert "range 0 to 1" in train(linear([1, 4, 5], 3), images).stdout
    assert_one_step(out, SCALED[:, None], Y, 3)


def test_reads_wider_idx_types_from_named_files(train, tmp_path, out):
    write_idx(tmp_path / "a", X)
    write_idx(tmp_path / "b", Y.astype(np.int32))
    train(linear([4], 3), "a", "--target", "b")
    assert_one_step(out, X, Y, 3)


@pytest.mark.parametrize("name", ["images", "images.gz"])
def test_refuses_a_short_idx_file(train, tmp_path, name):
    write_idx(tmp_path / name, PIXELS)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    assert "cut short" in train(linear([20], 3), name, status=1).stderr


# ---- Photos --------------------------------------------------------------------------------------

PHOTOS = ["cat/a.png", "cat/b.JPG", "dog/a.bmp", "dog/more/b.png", "émeu/no ending"]


@pytest.fixture
def photos(tmp_path):
    chance = np.random.default_rng(4)
    for i, name in enumerate(PHOTOS):
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(chance.integers(0, 256, (9 + i, 14 - i, 3), np.uint8))
        image.save(path, None if path.suffix else "PNG")
    return tmp_path / "photos"


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ([3, 6, 5], np.float32, ["--normalize", "imagenet", "--crop-fraction", 0.875]),
        ([6, 5, 3], np.float16, ["--normalize", "caffe"]),
        ([1, 6, 5], np.float32, ["--range", "1,0"]),
        ([6, 5, 3], np.uint8, []),
    ],
)
def test_prepares_photos_as_run_does(train, shell, save, photos, out, shape, dtype, options):
    for stray in [".DS_Store", "cat/.DS_Store", "cat/._a.png", "dog/Thumbs.db", "README"]:
        (photos / stray).write_bytes(b"\0\5\26\7")
    (photos / ".git").mkdir()
    x = []
    for name in PHOTOS:
        shell("run", save(identity([1, *shape], dtype)), "-i", photos / name, "-o", ".", *options)
        x.append(np.load(out.parent / "y.npy")[0])
    assert "passed over 2 files" in train(linear(shape, 3, dtype=dtype), photos, *options).stdout
    assert_one_step(out, np.stack(x), [0, 0, 1, 1, 2], 3)
    assert (out.parent / "out.labels.txt").read_bytes() == "cat\ndog\némeu\n".encode()


def test_names_all_broken_photos(train, photos):
    (photos / "cat/a.png").write_bytes((photos / "cat/a.png").read_bytes()[:60])
    (photos / "dog/c.webp").write_bytes(b"RIFF\0\0\0\0WEBP")
    stderr = train(linear([3, 6, 5], 3), photos, status=1).stderr
    assert 'a.png": this PNG file is cut short' in stderr
    assert 'c.webp": it is not a JPEG' in stderr


def test_refuses_folders_that_are_not_classes(train, photos, tmp_path):
    model = linear([3, 6, 5], 3)
    assert "no subfolders" in train(model, photos / "cat", status=1).stderr
    (photos / "owl").mkdir()
    assert 'owl" has no photos' in train(model, photos, status=1).stderr
    (tmp_path / "all").mkdir()
    photos.rename(tmp_path / "all/train")
    assert "--validation" in train(model, "all", status=1).stderr


def test_asks_for_a_size_where_the_model_has_none(shell, photos, out):
    command = ("train", "--hidden", "none", "--learning-rate", 0.01, "--data", photos, "-o", out)
    assert "--size" in shell(*command, status=1).stderr
    assert "accuracy 100.0%" in shell(*command, "--size", "5x6").stdout
    assert predict(out, np.zeros((2, 3, 6, 5), np.float32)).shape == (2, 3)
