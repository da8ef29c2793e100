"""The shell tool: usage, inspect, and what run prints and writes."""

import json
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
import twite
from numpy.testing import assert_array_equal

from builders import difference, identity, make_model, node, unsupported, value
from pt2_writer import Program, archive

SCORES = np.array([[0.25, 0.5, 0.125]], np.float32)


@pytest.fixture
def classify(tmp_path, save, shell):
    """Runs a model that gives back `scores`, and returns the result."""

    def run(*arguments, scores=SCORES, labels=None, status=0):
        np.save(tmp_path / "scores.npy", scores)
        if labels is not None:
            (tmp_path / "labels.txt").write_bytes(labels)
            arguments += ("--labels", "labels.txt")
        model = save(identity(scores.shape, scores.dtype))
        return shell("run", model, "-i", "scores.npy", *arguments, status=status)

    return run


def rows(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()[1:]]


def test_version_and_help(shell):
    assert shell("--version").stdout == f"twite {twite.__version__}\n"
    assert "inspect" in shell("--help").stdout
    assert "--normalize" in shell("run", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "command"),
        ("frobnicate m", 'unknown command "frobnicate"'),
        ("run m cat.jpg", '"cat.jpg": an input goes after -i'),
        ("run m --threads 500", "threads"),
        ("inspect m --disable-optimization nothing", "fold_constants"),
        ("run", "MODEL"),
        ("inspect m extra", "extra"),
        ("run m --nothing", "--nothing"),
        ("run m -i", "--input"),
        ("run m --threads -1", "--threads"),
        ("run m --threads 2.5", "--threads"),
        ("run m --backend cuda", "reference"),
        ("run m --precision half", "f16"),
        ("run m --top 0", "--top"),
        ("run m --mean 1,2", "--mean"),
        ("run m --mean 1,", "--mean"),
        ("run m --mean nan", "--mean"),
        ("run m --std 0", "--std"),
        ("run m --range 255", "--range"),
        ("run m --size 224x", "--size"),
        ("run m --fit pad", "crop"),
        ("run m --crop-fraction 2", "--crop-fraction"),
        ("run m --crop-fraction 0.5 --fit stretch", "contradicts"),
        ("run m --normalize other", "imagenet"),
        ("run m --normalize imagenet --mean 0", "excludes"),
    ],
)
def test_wrong_usage_exits_with_2(shell, arguments, named):
    result = shell(*arguments.split(), status=2)
    assert named in result.stderr
    assert result.stdout == ""


def test_inspect_shows_all_of_a_model_that_cannot_run(save, shell):
    description, lacks = shell("inspect", save(unsupported())).stdout.split("\nunsupported")
    assert "x  float32 [batch, 2, 2]" in description
    assert "Relu" in description
    assert "Relu" not in lacks
    assert all(name in lacks for name in ("Frobnicate", "Defrobnicate", "Det"))
    assert (
        len(json.loads(shell("inspect", save(unsupported()), "--json").stdout)["unsupported"]) == 3
    )


def test_inspect_as_json_and_with_placement(save, shell):
    path = save(difference())
    facts = json.loads(shell("inspect", path, "--json").stdout)
    spec = {"dtype": "float32", "shape": ["batch", 3], "optional": False}
    assert facts["inputs"] == [{"name": "a", **spec}, {"name": "b", **spec}]
    assert (facts["operators"], facts["unsupported"]) == ({"Sub": 1}, {})
    assert "placement" not in facts

    options = ["--placement", "--backend", "reference"]
    steps = json.loads(shell("inspect", path, "--json", *options).stdout)["placement"]["steps"]
    assert {step["backend"] for step in steps} == {"reference"}
    assert (
        str(twite.load(path, backend="reference").placement)
        in shell("inspect", path, *options).stdout
    )


def test_names_never_reach_the_terminal_as_control_characters(tmp_path, save, shell):
    name = "a\x1b[2J\r\x9b\u202eZ"
    nodes = [node("Neg", [name], [name + "!"], name=name)]
    model = make_model(nodes, [value(name, [name])], [value(name + "!", [name])])
    model.producer_name = name
    path = save(model)
    path.write_bytes(path.read_bytes().replace(b"\xaeZ", b"\xae\xff"))
    np.save(tmp_path / "x.npy", SCORES[0])
    results = [
        shell("inspect", path, "--placement"),
        shell("inspect", path, "--json"),
        shell("run", path, "-i", "x.npy", "-o", "out", "--profile"),
        shell("run", path, status=1),
    ]
    for result in results:
        text = result.stdout + result.stderr
        assert "[2J" in text
        assert text.replace("\n", "").isprintable()


def test_inputs_bind_by_name_even_with_equals_signs(tmp_path, save, shell):
    np.save(tmp_path / "lr=1.npy", SCORES)
    np.save(tmp_path / "zero.npy", 0 * SCORES)
    model = save(difference("a", "a=b"))
    shell("run", "-i", "a=b=lr=1.npy", "-i", "a=zero.npy", model, "-o", "new/folder")
    assert_array_equal(np.load(tmp_path / "new/folder/y.npy"), -SCORES)
    shell("run", save(identity([1, 3])), "-i", "lr=1.npy", "-o", ".")
    assert_array_equal(np.load(tmp_path / "y.npy"), SCORES)

    assert "-i NAME=FILE" in shell("run", model, "-i", "zero.npy", status=1).stderr
    assert "-i [NAME=]FILE" in shell("run", model, status=1).stderr
    assert "twice" in shell("run", model, "-i", "a=zero.npy", "-i", "a=zero.npy", status=2).stderr
    assert "absent.npy" in shell("run", model, "-i", "a=absent.npy", status=1).stderr


def test_output_files_have_safe_and_distinct_names(tmp_path, save, shell):
    files = {
        "a/b": "a_b-2",
        "a_b": "a_b",
        "A_B": "A_B-3",
        "../up": "_._up",
        "/root": "_root",
        "-rf": "_rf",
        "NUL": "_NUL",
        "n" * 400: "n" * 128,
    }
    nodes = [node("Add", ["x", f"k{i}"], [name]) for i, name in enumerate(files)]
    weights = {f"k{i}": np.float32(i) for i in range(len(files))}
    outputs = [value(name, [1, 3]) for name in files]
    model = save(make_model(nodes, [value("x", [1, 3])], outputs, weights))
    np.save(tmp_path / "x.npy", SCORES)
    shell("run", model, "-i", "x.npy", "-o", "out")
    assert set(os.listdir(tmp_path)) == {model.name, "x.npy", "out"}
    assert len(os.listdir(tmp_path / "out")) == len(files)
    for i, file in enumerate(files.values()):
        assert_array_equal(np.load(tmp_path / "out" / f"{file}.npy"), SCORES + i)


def test_a_failed_write_leaves_the_old_output(tmp_path, save, shell):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    np.save(tmp_path / "x.npy", np.ones(5000, np.float32))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/y.npy").write_text("old")
    command = ["run", save(identity([5000])), "-i", "x.npy", "-o"]
    assert "out/y.npy" in shell(*command, "out", status=1, preexec_fn=limit_file_size).stderr
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]
    assert "cannot create the folder" in shell(*command, "x.npy", status=1).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="writes to /dev/full")
def test_a_full_standard_output_is_an_error(cli, save):
    with open("/dev/full", "w") as full:
        assert subprocess.run([cli, "inspect", save(difference())], stdout=full).returncode == 1


def test_a_classifier_prints_its_top_classes(classify):
    assert rows(classify()) == ["0.5 class 1", "0.25 class 0", "0.125 class 2"]
    scores = np.array([np.nan, -2, 1e-7, -2], np.float16).reshape(1, 4, 1, 1)
    assert rows(classify("--top", 2, scores=scores)) == ["1.19209e-07 class 2", "-2 class 1"]
    batch = np.array([[1, 2], [4, 3]], np.uint8)
    assert rows(classify("--top", 1, scores=batch)) == ["row 0 2 class 1", "row 1 4 class 0"]
    assert "--top" in classify("--top", 1, scores=np.ones((2, 2, 2), "f4"), status=1).stderr


def test_other_outputs_get_a_summary(classify):
    assert rows(classify(scores=np.array([2**62 + 1, -1]))) == [f"{2**62 + 1} -1"]
    grid = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    grid[1, 2, 3] = np.nan
    assert rows(classify(scores=grid)) == ["0 1 2 3 4 5 6 7 ...", "min 0, max 22, mean 11, 1 NaN"]


def test_profile_prints_the_steps(tmp_path, save, shell):
    model = make_model(
        [node("Tanh", ["x"], ["y"], name="squash")], [value("x", [1, 3])], [value("y", [1, 3])]
    )
    np.save(tmp_path / "x.npy", SCORES)
    assert "squash" not in shell("run", save(model), "-i", "x.npy").stdout
    assert "squash" in shell("run", save(model), "-i", "x.npy", "--profile").stdout


def test_a_fallback_is_reported_or_refused(tmp_path, save, shell):
    np.save(tmp_path / "x.npy", SCORES)
    command = ["run", save(difference()), "-i", "a=x.npy", "-i", "b=x.npy"]
    assert shell(*command).stderr == ""
    assert "so cpu was used" in shell(*command, "--backend", "nnapi").stderr
    assert "nnapi" in shell(*command, "--backend", "nnapi", "--strict", status=1).stderr


def test_options_for_photos_are_not_ignored_for_arrays(classify):
    assert "photos" in classify("--normalize", "imagenet", status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        "cat\ncafé, bar\ndog",
        "\ufeffcat\r\ncafé, bar\r\ndog\r\n",
        "cat\rcafé, bar\rdog\r",
        "\n cat\t\n\ncafé, bar \ndog\n\n\n",
        "background\ncat\ncafé, bar\ndog\n",
    ],
    ids=ascii,
)
def test_labels_as_people_save_them(classify, text):
    result = classify("--top", 2, labels=text.encode())
    assert rows(result) == ["0.5 class 1 café, bar", "0.25 class 0 cat"]


def test_1000_labels_serve_1001_classes(classify):
    labels = "\n".join(f"name{i}" for i in range(1000)).encode()
    scores = np.arange(1001, dtype=np.float32)
    assert rows(classify("--top", 1, scores=scores, labels=labels)) == ["1000 class 1000 name999"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (b"", "empty"),
        (b"cat\ndog\n", "2 labels"),
        (b"Animals\ncat\nowl\ndog\n", '4 labels, starting with "Animals"'),
        ("cat\nowl\ndog\n".encode("utf-16"), "UTF-16"),
        ("cat\ncafé\ndog\n".encode("cp1252"), r'"caf\xe9"'),
    ],
)
def test_labels_that_would_misname_are_refused(classify, labels, message):
    assert message in classify(labels=labels, status=1).stderr


@pytest.mark.parametrize(
    ("dtype", "text", "shown"),
    [
        (np.int64, "5", "5"),
        (np.int64, "-9007199254740993", "-9007199254740993"),
        (np.int32, "-7", "-7"),
        (np.float32, "0.5", "0.5"),
        (np.bool_, "True", "1"),
    ],
)
def test_takes_a_number_for_an_input_that_is_one(shell, save, dtype, text, shown):
    assert rows(shell("run", save(identity([], dtype)), "-i", f"x={text}")) == [shown]


@pytest.mark.parametrize("text", ["2.5", "300", "-1"])
def test_refuses_a_number_that_the_input_cannot_hold(shell, save, text):
    result = shell("run", save(identity([], np.uint8)), "-i", f"x={text}", status=1)
    assert f"cannot hold {text}" in result.stderr


@pytest.mark.parametrize("word", ["Infinity", "-Infinity", "NaN"])
def test_json_spells_a_fixed_value_that_is_not_finite(shell, tmp_path, word):
    program = Program()
    program.input("x", [2])
    program.fixed("limit", float(word))
    members = program.members(program.call("relu.default", [2], self="x"))
    members["models/model.json"] = members["models/model.json"].replace(word, f'"{word}"')
    (tmp_path / "net.pt2").write_bytes(archive(members))
    assert json.loads(shell("inspect", "net.pt2", "--json").stdout)["inputs"][1]["fixed"] == word
