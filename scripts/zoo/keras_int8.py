"""Converts Keras's InceptionV3 to $TWITE_CACHE/tflite/inception_v3_int8.tflite, unless it is there.

It runs in TensorFlow's environment. The weights are seeded, and each batch norm has the statistics
of its input, so that activations neither vanish nor saturate and a match proves something.
"""

import tempfile
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo import CACHE

SIDE = 299
CALIBRATION_IMAGES = 4


def blotches(rng: np.random.Generator, count: int) -> Any:
    """Noise from -1 to 1 at several scales, which differs from image to image as photos do."""
    layers = [
        tf.image.resize(rng.uniform(-1, 1, (count, cells, cells, 3)), (SIDE, SIDE)).numpy()
        for cells in (1, 4, 16, 64, SIDE)
    ]
    return np.clip(sum(layers) / 2, -1, 1).astype(np.float32)


def seeded_inception(images: Any) -> Any:
    keras.utils.set_random_seed(0)
    model = keras.applications.InceptionV3(weights=None, classifier_activation=None)
    rng = np.random.default_rng(1)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            # Mostly past the ReLU's knee, or a random network this deep magnifies every rounding.
            layer.beta.assign(rng.normal(1, 0.2, layer.beta.shape))
    model(images, training=True)
    return model


def convert(model: Any, images: Any) -> bytes:
    def samples() -> Iterator[list[Any]]:
        return ([image[None]] for image in images)

    with tempfile.TemporaryDirectory() as folder:
        model.export(folder, verbose=False, input_signature=[tf.TensorSpec((1, SIDE, SIDE, 3))])
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = samples
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        return bytes(converter.convert())


def main() -> None:
    path = CACHE / "tflite/inception_v3_int8.tflite"
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    images = blotches(np.random.default_rng(0), CALIBRATION_IMAGES)
    partial = path.with_suffix(".partial")
    partial.write_bytes(convert(seeded_inception(images), images))
    partial.replace(path)


if __name__ == "__main__":
    main()
