"""twite.exe under Wine. All names have letters that no single code page holds."""

import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from train_shell import ONE_STEP, assert_one_step, blobs, linear, predict, two_layers, write_table

DIGITS = Path(__file__).resolve().parents[2] / "examples/digits"
MODEL = "modèle 模型.onnx"


@pytest.fixture
def twite(wine, tool):
    return lambda *arguments, **options: wine.run(tool, *arguments, **options)


def test_inspect_takes_every_spelling_of_a_path(twite, wine, folder):
    model = two_layers(4, 3)
    model.metadata_props.add(key="автор", value="猫")
    onnx.save(model, folder / MODEL)
    for path in (MODEL, folder / MODEL, wine.path(folder / MODEL), f"absent\\..\\{MODEL}"):
        assert json.loads(twite("inspect", path, "--json").stdout)["metadata"]["автор"] == "猫"
    printed = twite("inspect", MODEL).stdout
    assert "автор" in printed
    assert "\r" not in printed


def test_run_finds_external_weights_and_keeps_every_byte(twite, folder):
    model = two_layers(4, 3)
    onnx.save(model, folder / "whole.onnx")
    external = {"save_as_external_data": True, "location": "вес.bin", "size_threshold": 0}
    onnx.save(model, folder / MODEL, **external)
    # A line end and Ctrl-Z, which a stream in text mode would change and stop at.
    x = np.frombuffer(b"\r\n\x1a?" * 8, np.float32).reshape(2, 4)
    np.save(folder / "вход.npy", x)
    for _ in ("new", "over the old output"):
        twite("run", MODEL, "-i", "x=вход.npy", "-o", "出力/nested")
    assert os.listdir(folder / "出力/nested") == ["y.npy"]
    expected = predict(folder / "whole.onnx", x)
    np.testing.assert_allclose(np.load(folder / "出力/nested/y.npy"), expected, atol=1e-6)


def test_run_classifies_a_photo(twite, folder):
    photo = Image.open(DIGITS / "digit.png").convert("L").resize((28, 28))
    photo.save(folder / "写真.png")
    (folder / "名前.txt").write_text("\r\n".join("零一二三四五六七八九"), encoding="utf-8")
    grey = np.asarray(photo, np.float32) / 255
    best = "零一二三四五六七八九"[predict(DIGITS / "digits.onnx", grey[None, None]).argmax()]
    options = ("-i", "写真.png", "--labels", "名前.txt", "--top", 1)
    assert best in twite("run", DIGITS / "digits.onnx", *options).stdout


def test_errors_name_the_file_and_the_cause(twite, folder):
    onnx.save(two_layers(4, 3), folder / MODEL)
    (folder / "папка").mkdir()
    for arguments, words in [
        (("inspect", "無い.onnx"), '"無い.onnx": no such file'),
        (("inspect", "папка"), "it is a folder"),
        (("inspect", "NUL"), "not a regular file"),
        (("run", MODEL, "-i", "無い.npy"), '"無い.npy": No such file'),
        (("run", MODEL, "-i", "папка"), '"папка": Is a directory'),
    ]:
        assert words in twite(*arguments, status=1).stderr
    assert '"запуск"' in twite("запуск", status=2).stderr


def test_train_on_a_table(twite, folder):
    x, labels = blobs()
    onnx.save(linear([4], 3), folder / MODEL)
    write_table(folder / "данные.csv", x, labels)
    twite("train", MODEL, "--data", "данные.csv", "-o", "結果.onnx", *ONE_STEP)
    assert_one_step(folder / "結果.onnx", x, labels, 3)
    assert set(os.listdir(folder)) == {"twite.exe", MODEL, "данные.csv", "結果.onnx"}
    again = twite("train", MODEL, "--data", "данные.csv", "-o", MODEL.upper(), status=1)
    assert "which this command reads" in again.stderr


def test_train_on_folders_of_photos(twite, folder):
    classes = ["кот", "犬", "🐦"]
    pixels = np.random.default_rng(0).integers(0, 256, (6, 4, 4, 3), np.uint8)
    for index, photo in enumerate(pixels):
        path = folder / "写真" / classes[index // 2] / f"é{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo).save(path)
    onnx.save(linear([3, 4, 4], 3), folder / MODEL)
    twite("train", MODEL, "--data", "写真\\", "-o", "結果.onnx", *ONE_STEP)
    assert (folder / "結果.labels.txt").read_bytes().decode() == "кот\n犬\n🐦\n"
    x = (pixels.transpose(0, 3, 1, 2) / 255).astype(np.float32)
    assert_one_step(folder / "結果.onnx", x, np.arange(6) // 2, 3)


def test_ctrl_c_keeps_a_checkpoint(wine, tool, folder):
    onnx.save(linear([4], 3), folder / MODEL)
    write_table(folder / "table.csv", *blobs())
    command = ("train", MODEL, "--data", "table.csv", "-o", "結果.onnx", "--epochs", 1_000_000)
    with wine.start(tool, *command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert any(line.startswith(b"epoch 2/") for line in process.stdout)
            process.send_signal(signal.SIGINT)  # Wine makes that the console's Ctrl-C.
            message = process.communicate(timeout=120)[1].decode()
        finally:
            process.kill()
    assert process.returncode == 1
    assert '"結果.checkpoint.safetensors"' in message
    assert (folder / "結果.checkpoint.safetensors").is_file()


def test_a_console_shows_the_letters(wine, tool):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with wine.start(tool, "inspect", "нет.onnx", **streams), open(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        while b"file" not in shown:
            shown += screen.read(1000)
    assert "нет.onnx" in shown.decode()


def test_the_doctor_runs_the_backends_and_passes_the_dll(twite, built, folder):
    printed = twite("doctor", "--json").stdout
    report = json.loads(printed)
    assert (report["ok"], report["platform"]) == (True, "windows-x86_64")
    assert "Wine" in report["system"]
    assert "users" not in printed.lower()
    shutil.copy(built / "twite.dll", folder / "копия.dll")
    assert "копия.dll" in twite("doctor", "копия.dll", "--target", "windows-x86_64").stdout
