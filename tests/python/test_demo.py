"""The model and the picture of `make demo`."""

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
