"""The model, the picture and the game of `make demo`."""

import subprocess
from pathlib import Path

import numpy as np
import twite
from PIL import Image

from oracle import assert_outputs_match, load_oracle, noise

DIGITS = Path(__file__).resolve().parents[2] / "examples/digits"


def test_model_matches_onnx_runtime():
    picture = np.asarray(Image.open(DIGITS / "digit.png").reduce(4), np.float32) / 255
    inputs = {"image": np.stack([picture, picture.T, 1 - 0.1 * abs(noise((28, 28)))])[:, None]}
    outputs = twite.load(DIGITS / "digits.onnx").run(inputs)
    assert_outputs_match(outputs, load_oracle(DIGITS / "digits.onnx")(inputs))
    assert outputs["probabilities"][0, 3] > 0.9


def test_tool_reads_the_digit(shell):
    labels = (DIGITS / "labels.txt").read_text().split()
    result = shell(
        "run", DIGITS / "digits.onnx", "-i", DIGITS / "digit.png", "--labels", DIGITS / "labels.txt"
    )
    assert next(word for word in result.stdout.split() if word in labels) == "three"


def test_tictactoe_is_learned_and_can_be_played(cli):
    # Whoever tries each cell in turn, and some nonsense, loses as X and then as O.
    answers = "0\nhello\n" + "".join(f"{cell}\n" for cell in range(1, 10)) * 4
    command = [cli.with_name("tictactoe"), "--play"]
    result = subprocess.run(command, input=answers, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("and loses 0\n") == 2
    assert "The agent wins" in result.stdout
    assert "Your move as O" in result.stdout
    assert "You win" not in result.stdout


def test_tictactoe_fails_an_agent_that_can_be_beaten(cli):
    command = [cli.with_name("tictactoe"), "--tabular", "--steps", "100"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 1
    assert "and loses 0\n" not in result.stdout
