"""`twite train`: its options, its heads, its files, and stopping and going on."""

import os
import pty
import re
import resource
import select
import signal
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from builders import make_model, node, value
from train_shell import (
    ONE_STEP,
    assert_one_step,
    blobs,
    linear,
    predict,
    two_layers,
    weights_of,
    write_table,
)

X, Y = blobs()
NAMES = np.array(["ant", "bee", "cow"])
FILES = ("--data", "d.csv", "-o", "out.onnx")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


@pytest.fixture
def train(tmp_path, save, shell):
    """Trains a model, or a model's file, on X."""

    def run(model, *arguments, targets=Y, x=X, **options):
        write_table(tmp_path / "d.csv", x, targets)
        path = model if isinstance(model, os.PathLike) else save(model)
        return shell("train", path, *FILES, *arguments, **options)

    return run


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("m -o o", "--data"),
        ("m --data d", "-o"),
        ("m d -o o", "after --data"),
        ("--data d -o o", "MODEL"),
        ("m --hidden 4 --data d -o o", "either"),
        ("--hidden 4,,4 --data d -o o", "--hidden"),
        ("--hidden 4 --new-head --data d -o o", "needs a MODEL"),
        ("m --data d -o o --loss hinge", "huber"),
        ("m --data d -o o --optimizer lion", "adamw"),
        ("m --data d -o o --learning-rate 0,01", "--learning-rate"),
        ("m --data d -o o --learning-rate -1", "--learning-rate"),
        ("m --data d -o o --momentum 0.9", "sgd"),
        ("m --data d -o o --epochs 0", "--epochs"),
        ("m --data d -o o --validation 20", "share"),
        ("m --data d -o o --dropout on", "frozen"),
        ("m --data d -o o --label-smoothing 2", "smoothing"),
        ("m --data d -o o --checkpoint ./o", "of its own"),
    ],
)
def test_wrong_usage(shell, arguments, named):
    assert named in shell("train", *arguments.split(), status=2).stderr


# ---- Losses and optimizers -----------------------------------------------------------------------


@pytest.mark.parametrize(
    ("targets", "loss", "slope"),
    [
        (X[:, :2] * 3, "mse", lambda t: 2 * t / t.size),
        (np.eye(3)[Y], "cross_entropy", lambda t: (t - 1 / 3) / len(t)),
        (1 - np.eye(3)[Y], "binary_cross_entropy", lambda t: (t - 0.5) / t.size),
        (Y[:, None] % 2, "binary_cross_entropy", lambda t: (t - 0.5) / t.size),
    ],
)
def test_chooses_the_loss_by_the_targets(shell, save, tmp_path, out, targets, loss, slope):
    np.savetxt(tmp_path / "d.csv", np.hstack([X, targets]), delimiter=",")
    columns = ",".join(str(5 + i) for i in range(targets.shape[1]))
    model = save(linear([4], targets.shape[1]))
    assert f"by {loss} " in shell("train", model, *FILES, "--target", columns, *ONE_STEP).stdout
    assert_allclose(weights_of(out)["w"], X.T @ slope(targets), atol=1e-5)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [("constant", [1, 1, 1]), ("linear", [1, 2 / 3, 1 / 3]), ("cosine", [1, 0.75, 0.25])],
)
def test_follows_the_optimizer_and_the_schedule(train, out, schedule, factors):
    options = (
        "--optimizer",
        "sgd",
        "--momentum",
        0.5,
        "--weight-decay",
        0.1,
        "--learning-rate",
        0.2,
    )
    more = ("--epochs", 3, "--batch-size", 90, "--schedule", schedule, "--trainable", "w")
    train(linear([4], 1), *options, *more, "--loss", "mse")
    w, velocity = np.zeros(4), 0
    for factor in factors:
        velocity = 0.5 * velocity + 2 * X.T @ (X @ w - Y) / len(X) + 0.1 * w
        w -= 0.2 * factor * velocity
    assert_allclose(predict(out, X)[:, 0], X @ w, atol=1e-5)


def test_trains_a_model_that_gives_its_own_loss(shell, save, tmp_path, out):
    nodes = [node("Sub", ["x", "centre"], ["d"]), node("Mul", ["d", "d"], ["error"])]
    outputs = [value("d", ["batch", 4]), value("error", ["batch", 4])]
    centre = {"centre": np.zeros(4, np.float32)}
    model = save(make_model(nodes, [value("x", ["batch", 4])], outputs, centre))
    np.savetxt(tmp_path / "d.csv", X)
    shell("train", model, *FILES, "--loss", "output", "--loss-of", "error", *ONE_STEP)
    assert_allclose(weights_of(out)["centre"], X.mean(0) / 2, atol=1e-6)


def test_trains_a_model_with_a_batch_of_one(train, out):
    train(linear([4], 3, batch=1), *ONE_STEP)
    assert_allclose(weights_of(out)["w"], X.T @ (np.eye(3)[Y] - 1 / 3) / len(X), atol=1e-6)


def test_the_seed_decides_the_bytes(train, out):
    results = []
    for seed in (1, 1, 2):
        train(two_layers(4, 3), "--epochs", 2, "--seed", seed)
        results.append(out.read_bytes())
    assert results[0] == results[1] != results[2]


def test_says_what_to_do_when_it_diverges(train, tmp_path):
    arguments = ("--loss", "mse", "--optimizer", "sgd", "--learning-rate", 1e6)
    assert "--learning-rate" in train(linear([4], 1), *arguments, status=1).stderr
    assert not list(tmp_path.glob("out*"))


# ---- Networks, heads and classes -----------------------------------------------------------------


def test_a_built_network_takes_and_gives_numbers_of_any_scale(shell, tmp_path, out):
    x = X * np.float32([1000, 0.001, 1, 0]) + np.float32([5000, 0, -3, 7])
    prices = 1e5 * (X[:, 0] - X[:, 1] + 3)
    write_table(tmp_path / "d.csv", x, prices)
    assert "by mse" in shell("train", "--hidden", 16, *FILES, "--learning-rate", 0.01).stdout
    assert np.std(predict(out, x)[:, 0] - prices) < 0.05 * prices.std()
    assert_allclose(predict(out, x).mean(), prices.mean(), rtol=0.01)


def test_numbers_that_do_not_count_from_zero_are_names(shell, tmp_path, out):
    write_table(tmp_path / "d.csv", X, np.array([10, 9, -1])[Y])
    shell("train", "--hidden", "none", *FILES, "--learning-rate", 0.05)
    assert (tmp_path / "out.labels.txt").read_text() == "-1\n9\n10\n"
    assert_array_equal(predict(out, X).argmax(1), 2 - Y)


def test_named_classes_that_do_not_fit_get_a_new_head(train, shell, tmp_path, out):
    model = two_layers(4, 5)
    assert "new head" in train(model, "--learning-rate", 0.05, targets=NAMES[Y]).stdout
    assert_array_equal(predict(out, X).argmax(1), Y)
    assert weights_of(out)["body"].tobytes() == model.graph.initializer[0].raw_data
    np.save(tmp_path / "x.npy", X[1:2])
    best = shell("run", out, "-i", "x.npy", "--labels", "out.labels.txt", "--top", 1)
    assert best.stdout.endswith("bee\n")


def test_numbered_classes_get_a_new_head_only_when_asked(train, out):
    model = two_layers(4, 2)
    stderr = train(model, status=1).stderr
    assert "row 4: the target 2" in stderr
    assert "--new-head" in stderr
    train(model, "--new-head", "--trainable", "*", "--learning-rate", 0.05)
    assert_array_equal(predict(out, X).argmax(1), Y)
    assert weights_of(out)["body"].tobytes() != model.graph.initializer[0].raw_data


def test_a_second_head_goes_on_top_of_the_first(train, tmp_path, out):
    train(two_layers(4, 2), "--new-head", "--learning-rate", 0.05)
    first = out.rename(tmp_path / "first.onnx")
    assert "training 8 parameters" in train(first, "--head-on-top", targets=Y % 2).stdout
    assert_array_equal(weights_of(out)["head.weight"], weights_of(first)["head.weight"])


@pytest.mark.parametrize("by_name", [True, False])
def test_listed_classes_keep_the_head_and_their_order(train, tmp_path, out, by_name):
    (tmp_path / "names").write_text("cow\nyak\nant\nbee\n")
    places = np.array([2, 3, 0])[Y]
    train(linear([4], 4), "--labels", "names", *ONE_STEP, targets=NAMES[Y] if by_name else places)
    assert_one_step(out, X, places, 4)
    assert (tmp_path / "out.labels.txt").read_text() == "cow\nyak\nant\nbee\n"


def test_refuses_a_class_that_is_not_listed(train, tmp_path):
    (tmp_path / "names").write_text("cow\nyak\nant\n")
    result = train(linear([4], 3), "--labels", "names", targets=NAMES[Y], status=1)
    assert 'row 3: "bee" is not one of the classes' in result.stderr


def test_a_trained_model_keeps_its_classes_for_some_of_them(train, save, tmp_path, out):
    model = save(linear([4], 3))
    model.with_suffix(".labels.txt").write_text("cow\nbee\nant\n")
    train(model, *ONE_STEP, x=X[Y < 2], targets=NAMES[Y[Y < 2]])
    assert_one_step(out, X[Y < 2], 2 - Y[Y < 2], 3)
    assert "new head" in train(model, targets=np.array(["ant", "bee", "yak"])[Y]).stdout


def test_two_names_serve_one_output(train, out):
    result = train(linear([4], 1), "--learning-rate", 0.1, targets=np.where(Y == 0, "yes", "no"))
    assert "binary_cross_entropy" in result.stdout
    assert_array_equal(predict(out, X)[:, 0] > 0, Y == 0)


def test_refuses_one_class_and_a_loss_that_names_do_not_suit(train):
    assert "one class" in train(linear([4], 3), targets=["ant"] * 90, status=1).stderr
    assert "--loss" in train(linear([4], 3), "--loss", "mse", targets=NAMES[Y], status=1).stderr


# ---- Validation and progress ---------------------------------------------------------------------


def test_sets_aside_a_share_of_each_class(train, out):
    # Each example has a feature of its own, whose weights move only if it is trained on.
    labels = np.repeat([0, 1, 2], [20, 5, 5])
    x = np.eye(30, dtype=np.float32)
    result = train(linear([30], 3), "--validation", "20%", *ONE_STEP, x=x, targets=labels)
    assert "on 24 examples" in result.stdout
    untouched = ~weights_of(out)["w"].any(1)
    assert np.bincount(labels[untouched]).tolist() == [4, 1, 1]


def test_reports_on_a_validation_file_in_each_epoch(train, tmp_path, out):
    x, labels = X[Y > 0], Y[Y > 0]
    labels[:15] = 3 - labels[:15]
    write_table(tmp_path / "v.csv", x, NAMES[labels])
    arguments = ("--validation", "v.csv", "--epochs", 3, "--learning-rate", 0.05)
    stdout = train(linear([4], 3), *arguments, targets=NAMES[Y]).stdout
    lines = re.findall(r"epoch (\d)/3  loss \S+  validation loss (\S+), accuracy (\S+)%\n", stdout)
    assert [line[0] for line in lines] == ["1", "2", "3"]
    scores = predict(out, x)
    loss = np.mean(np.log(np.exp(scores).sum(1)) - scores[np.arange(len(x)), labels])
    assert_allclose(float(lines[-1][1]), loss, rtol=1e-3)
    assert lines[-1][2] == f"{100 * np.mean(scores.argmax(1) == labels):.1f}"

    (tmp_path / "v.csv").write_text("x1,x0,x2,x3,kind\n1,2,3,4,ant\n")
    assert "another order" in train(linear([4], 3), *arguments, targets=NAMES[Y], status=1).stderr


def test_a_terminal_gets_one_line(cli, tmp_path):
    write_table(tmp_path / "d.csv", X, Y)
    ours, theirs = pty.openpty()
    command = [cli, "train", "--hidden", "4", *FILES, "--epochs", "3"]
    shown = b""
    # Read meanwhile, since a terminal on macOS holds only about 1 KB.
    with subprocess.Popen(command, cwd=tmp_path, stdout=theirs) as process:
        while process.poll() is None or select.select([ours], [], [], 0)[0]:
            if select.select([ours], [], [], 0.05)[0]:
                shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0
    (line,) = [each for each in shown.split(b"\n") if b"epoch" in each]
    assert b"\repoch 1/3" in line
    assert b"\repoch 3/3" in line


# ---- Files ---------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o nowhere/out.onnx", "cannot write"),
        ("-o .", "folder"),
        ("-o out.onnx --checkpoint nowhere/c", "cannot write"),
        ("-o ./d.csv", "would replace"),
        ("-o link", "would replace"),
        ("-o model0.onnx", "would replace"),
        ("-o v.csv --validation v.csv", "would replace"),
        ("-o out.onnx --checkpoint d.csv", "would replace"),
        ("-o out.onnx --resume", "no checkpoint"),
    ],
)
def test_checks_the_outputs_before_training(shell, save, tmp_path, arguments, message):
    model = save(linear([4], 3))
    write_table(tmp_path / "d.csv", X, Y)
    write_table(tmp_path / "v.csv", X, Y)
    (tmp_path / "link").symlink_to("d.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = shell("train", model, "--data", "d.csv", *arguments.split(), status=1)
    assert message in result.stderr
    assert "epoch" not in result.stdout
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_finds_a_full_disk_before_training(train, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert "nothing was trained" in train(two_layers(4, 3), status=1, preexec_fn=limit).stderr
    assert not list(tmp_path.glob("out*"))


def test_a_kept_checkpoint_goes_on_for_more_epochs(train, out):
    model = two_layers(4, 3)
    train(model, "--epochs", 5)
    whole = out.read_bytes()
    train(model, "--epochs", 2, "--checkpoint", "c")
    assert "--resume" in train(model, "--epochs", 5, "--checkpoint", "c", status=1).stderr
    train(model, "--epochs", 5, "--checkpoint", "c", "--resume")
    assert out.read_bytes() == whole
    assert (
        "already" in train(model, "--epochs", 2, "--checkpoint", "c", "--resume", status=1).stderr
    )
    assert "checkpoint" in train(linear([4], 3), "--checkpoint", "c", "--resume", status=1).stderr


# ---- Stopping ------------------------------------------------------------------------------------

# It prints more than a pipe holds, so it cannot end before the test has acted and reads on.
LONG = ("train", "--hidden", "4", "--data", "d.csv", "--validation", "0.2", "--epochs", "1500")
LONG += ("--schedule", "cosine", "--batch-size", "8", "--threads", "1")


@pytest.fixture
def disturb(cli, shell, tmp_path):
    """Acts in the middle of a run. Gives its stderr, and the result of an undisturbed run."""

    def run(act, output="out.onnx"):
        write_table(tmp_path / "d.csv", X[:20], NAMES[Y[:20]])
        shell(*LONG, "-o", "whole.onnx")
        with subprocess.Popen(
            [cli, *LONG, "-o", output],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            pipesize=4096,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            assert any(line.startswith(b"epoch 3/") for line in process.stdout)
            act(process)
            stderr = process.communicate(timeout=300)[1].decode()
        assert process.returncode == 1, stderr
        return stderr, (tmp_path / "whole.onnx").read_bytes()

    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_resuming_equals_never_having_stopped(disturb, shell, tmp_path, out, number):
    stderr, whole = disturb(lambda process: process.send_signal(number))
    assert "--resume" in stderr
    assert [path.name for path in tmp_path.glob("out*")] == ["out.checkpoint.safetensors"]
    assert "epoch 3/" not in shell(*LONG, "-o", out, "--resume").stdout
    assert out.read_bytes() == whole
    assert sorted(path.name for path in tmp_path.glob("out*")) == ["out.labels.txt", "out.onnx"]


def test_a_failed_export_loses_nothing(disturb, shell, out):
    stderr, whole = disturb(lambda _: out.mkdir())
    assert "--resume" in stderr
    out.rmdir()
    assert "epoch" not in shell(*LONG, "-o", out, "--resume").stdout
    assert out.read_bytes() == whole


def test_a_lost_folder_loses_nothing(disturb, shell, tmp_path, out):
    (tmp_path / "gone").mkdir()
    stderr, whole = disturb(lambda _: (tmp_path / "gone").rmdir(), "gone/out.onnx")
    checkpoint = re.search('--resume --checkpoint "(.*)"', stderr)[1]
    shell(*LONG, "-o", out, "--resume", "--checkpoint", checkpoint)
    assert out.read_bytes() == whole


def test_examples_that_are_converted_in_parts_each_count_once(shell, save, tmp_path, out):
    # As float64 these take 272 MB. The model looks at the first 34 pixels.
    count = 34
    pixels = np.zeros((count, 1000, 1000), np.uint8)
    pixels[:, 0, :count] = 255 * np.eye(count)
    np.savez(tmp_path / "d.npz", x=pixels, y=Y[:count])
    nodes = [
        node("Slice", ["x", "starts", "ends", "axes"], ["corner"]),
        node("Cast", ["corner"], ["floats"], to=1),
        node("Flatten", ["floats"], ["flat"]),
        node("MatMul", ["flat", "w"], ["y"]),
    ]
    weights = {"starts": [0, 0], "ends": [1, count], "axes": [1, 2]}
    weights["w"] = np.zeros((count, 3), np.float32)
    inputs = [value("x", ["batch", 1000, 1000], np.float64)]
    model = save(make_model(nodes, inputs, [value("y", ["batch", 3])], weights))
    command = (
        "train",
        model,
        "--data",
        "d.npz",
        "-o",
        out,
        "--optimizer",
        "sgd",
        "--learning-rate",
        2,
    )
    command += ("--batch-size", 2, "--checkpoint", "c", "--validation", 0)
    assert "accuracy 100.0%" in shell(*command, "--epochs", 1).stdout
    right = np.eye(3)[Y[:count]]
    first = right - 1 / 3
    assert_allclose(weights_of(out)["w"], first, atol=1e-6)
    assert "after 17 steps" in shell(*command, "--epochs", 2, "--resume").stdout
    second = right - np.exp(first) / np.exp(first).sum(1, keepdims=True)
    assert_allclose(weights_of(out)["w"], first + second, atol=1e-6)
