"""Small models that TensorFlow's converter writes to $TWITE_CACHE/converted, unless they are there.

It runs in build/tensorflow. Each model takes one float32 input of `SHAPE`, and is saved as
<name>.<scheme>.tflite. index.json maps the files to that shape.
"""

import json
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from zoo import CACHE

SHAPE = (1, 6, 32)
SPEC = tf.TensorSpec(SHAPE, tf.float32)
Function = Callable[[Any], Any]


def stacked(*parts: Any) -> Function:
    model = keras.Sequential([keras.Input(batch_shape=SHAPE), *parts, layers.Dense(32)])
    return lambda x: model(x, training=False)


def attention(normalized: bool) -> Function:
    x = keras.Input(batch_shape=SHAPE)
    y = x + layers.MultiHeadAttention(2, 16)(x, x)
    if normalized:
        y = layers.LayerNormalization()(y)
    model = keras.Model(x, y + layers.Dense(32)(layers.Dense(64, activation="gelu")(y)))
    return lambda x: model(x, training=False)


def halving(x: Any) -> Any:
    """Its number of trips depends on the data, and one of its tensors grows."""
    return tf.while_loop(
        lambda y, _: tf.reduce_max(y) > 0.1,
        lambda y, seen: (y * 0.5, tf.concat([seen, [tf.reduce_sum(y)]], 0)),
        (x, tf.zeros([1])),
        shape_invariants=(x.shape, tf.TensorShape([None])),
    )


def choosing(x: Any) -> Any:
    return tf.cond(x[0, 0, 0] > 0, lambda: tf.tanh(x), lambda: x * x + 1)


def spectrogram(x: Any) -> Any:
    return tf.abs(tf.signal.stft(tf.reshape(x, [-1]), 100, 30, fft_length=128))


def ranking(x: Any) -> Any:
    """A recommender's ends: ids go through a table, and the best scores come out."""
    keys = tf.range(-8, 8, dtype=tf.int32)
    vectors = tf.reshape(tf.sin(tf.cast(tf.range(16 * 32), tf.float32)), [16, 32])
    ids, _ = tf.unique(tf.clip_by_value(tf.cast(x[0, 0] * 3, tf.int32), -8, 7))
    user = tf.reduce_mean(tf.gather(vectors, ids + 8), 0) + x[0, 1]
    scores, places = tf.math.top_k(tf.linalg.matvec(vectors, user), 5)
    return scores, tf.gather(keys, places)


class Streaming(tf.Module):
    """Keeps the last frames, and a count that only some calls raise."""

    def __init__(self) -> None:
        self.past = tf.Variable(tf.fill([1, 2, 32], 0.5))
        self.count = tf.Variable(3.0)

    def __call__(self, x: Any) -> Any:
        frames = tf.concat([self.past, x], 1)
        self.past.assign(frames[:, -2:])
        tf.cond(x[0, 0, 0] > 0, lambda: self.count.assign_add(1.0), self.count.read_value)
        return (frames[:, :-2] + frames[:, 2:]) * self.count


MODELS: dict[str, tuple[Callable[[], Function], tuple[str, ...]]] = {
    "attention": (lambda: attention(normalized=True), ("float", "dynamic", "int8")),
    # LiteRT cannot run the 16-bit layer normalization that the converter writes.
    "bare_attention": (lambda: attention(normalized=False), ("int16",)),
    "lstm": (lambda: stacked(layers.LSTM(32, return_sequences=True)), ("float", "dynamic")),
    "gru": (lambda: stacked(layers.Bidirectional(layers.GRU(32))), ("float", "dynamic")),
    "unrolled_lstm": (lambda: stacked(layers.LSTM(32, unroll=True)), ("int8", "int16")),
    "while": (lambda: halving, ("float",)),
    "cond": (lambda: choosing, ("float",)),
    "spectrogram": (lambda: spectrogram, ("float",)),
    "ranking": (lambda: ranking, ("float",)),
    "variables": (Streaming, ("float",)),
}


def samples() -> Iterator[list[Any]]:
    for x in np.random.default_rng(0).standard_normal((16, *SHAPE), np.float32):
        yield [x]


def convert(model: Function, scheme: str) -> bytes:
    function = tf.function(model.__call__ if isinstance(model, tf.Module) else model)
    traced = function.get_concrete_function(SPEC)
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(model, tf.Module):
            tf.saved_model.save(model, folder, traced)
            converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        else:
            frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
            converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
        if scheme != "float":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if scheme.startswith("int"):
            converter.representative_dataset = samples
        if scheme == "int16":
            converter.target_spec.supported_ops = [
                tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
                tf.lite.OpsSet.TFLITE_BUILTINS,
            ]
        return bytes(converter.convert())


def main() -> None:
    folder = CACHE / "converted"
    folder.mkdir(parents=True, exist_ok=True)
    index = {}
    for name, (build, schemes) in MODELS.items():
        for scheme in schemes:
            path = folder / f"{name}.{scheme}.tflite"
            index[path.name] = [SHAPE]
            if not path.exists():
                keras.utils.set_random_seed(0)
                partial = path.with_suffix(".partial")
                partial.write_bytes(convert(build(), scheme))
                partial.replace(path)
    (folder / "index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
