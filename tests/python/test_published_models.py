"""Models that other people trained and published, against ONNX Runtime."""

import gzip
import wave

import numpy as np
import onnx
import pytest
import twite
from PIL import Image

from oracle import assert_outputs_match, load_oracle, noise


@pytest.fixture
def both(shared):
    """Opens a published model in Twite and in ONNX Runtime."""

    def load(name, threads=1):
        path = shared / f"data/models/onnx/{name}.onnx"
        return twite.load(path, threads=threads), load_oracle(path)

    return load


def photo(shared, name, height, width):
    """As [1, 3, height, width], from 0 to 255, in blue, green, red order."""
    image = Image.open(shared / "data/photos" / name).convert("RGB")
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), np.float32)
    return np.ascontiguousarray(pixels[None, :, :, ::-1].transpose(0, 3, 1, 2))


def read_idx(path, header_bytes):
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def test_mnist_scores_as_in_onnx_runtime(shared, both):
    images = read_idx(shared / "data/mnist/t10k-images-idx3-ubyte.gz", 16)
    labels = read_idx(shared / "data/mnist/t10k-labels-idx1-ubyte.gz", 8)
    images = images.reshape(10_000, 1, 1, 28, 28).astype(np.float32)
    model, oracle = both("mnist_cntk")
    correct = 0
    for image, label in zip(images, labels, strict=True):
        actual, expected = model.run({"Input3": image}), oracle({"Input3": image})
        assert_outputs_match(actual, expected)
        answer = actual["Plus214_Output_0"].argmax()
        assert answer == expected["Plus214_Output_0"].argmax()
        correct += answer == label
    assert correct > 9800


@pytest.mark.parametrize("batch", [1, 7, 150])
def test_iris(both, batch):
    model, oracle = both("iris_mlp_pytorch")
    inputs = {"input": 3 + noise((batch, 4))}
    assert_outputs_match(model.run(inputs), oracle(inputs))


def test_style_transfer(shared, both):
    model, oracle = both("style_candy", threads=2)
    inputs = {"inputImage": photo(shared, "parrot.jpg", 720, 720)}
    assert_outputs_match(model.run(inputs), oracle(inputs))


@pytest.mark.parametrize("threads", [1, 2])
def test_face_detector_at_three_sizes(shared, both, threads):
    model, oracle = both("yunet_n_dynamic", threads)
    for batch, height, width in [(1, 320, 320), (2, 96, 160), (1, 480, 640)]:
        names = ["grace_hopper.bmp", "face.jpg"][:batch]
        inputs = {"input": np.concatenate([photo(shared, name, height, width) for name in names])}
        assert_outputs_match(model.run(inputs), oracle(inputs))


@pytest.mark.parametrize("name", ["grace_hopper.bmp", "face.jpg"])
def test_face_detector_with_quantized_weights(shared, name):
    """It rounds no activation, so it agrees as a float model does."""
    path = shared / "data/models/onnx/yunet_int8.onnx"
    # ONNX Runtime refuses a tensor that is one block, so it gets those as having one scale.
    proto = onnx.load(path)
    lone = {each.name: each for each in proto.graph.initializer if np.prod(each.dims) == 1}
    for node in proto.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[1] in lone:
            del node.attribute[:], lone[node.input[1]].dims[:], lone[node.input[2]].dims[:]
    model, oracle = twite.load(path, threads=1), load_oracle(proto.SerializeToString())
    inputs = {"input": photo(shared, name, 640, 640)}
    assert_outputs_match(model.run(inputs), oracle(inputs))


@pytest.mark.parametrize(
    ("name", "subject"),
    [
        ("parrot.jpg", "macaw"),
        ("burger.jpg", "cheeseburger"),
        ("hot_dog.jpg", "hotdog"),
        ("dragonfly.bmp", "dragonfly"),
    ],
)
def test_float16_squeezenet_names_the_photo(shared, both, name, subject):
    model, oracle = both("squeezenet_f16")
    mean = np.array([104, 117, 123]).reshape(3, 1, 1)
    inputs = {"data_0": (photo(shared, name, 224, 224) - mean).astype(np.float16)}
    outputs = model.run(inputs)
    assert_outputs_match(outputs, oracle(inputs), tolerance=np.finfo(np.float16).eps)
    labels = (shared / "data/labels/imagenet_labels_1001.txt").read_text().splitlines()[1:]
    assert subject in labels[outputs["softmaxout_1"].argmax()]


def clip(shared, name):
    """A second of speech at 16 kHz, from -1 to 1."""
    with wave.open(str(shared / "data/audio" / name)) as file:
        assert (file.getframerate(), file.getsampwidth(), file.getnchannels()) == (16_000, 2, 1)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 2**15


@pytest.mark.parametrize("rate", [16_000, 8_000])
@pytest.mark.parametrize("batch", [1, 2])
def test_voice_detector_streams_as_in_onnx_runtime(shared, both, rate, batch):
    """Each runtime is fed its own state, so that an error would build up."""
    model, oracle = both("silero_vad")
    chunk, context = 512 * rate // 16_000, 64 * rate // 16_000
    yes, no = clip(shared, "yes_1000ms.wav"), clip(shared, "no_1000ms.wav")
    silence = np.zeros(8_000, np.float32)
    sound = np.stack([np.concatenate([silence, a, b]) for a, b in [(yes, no), (no, yes)][:batch]])
    sound = sound[:, :: 16_000 // rate]
    ours = theirs = np.zeros((2, batch, 128), np.float32)
    speech = []
    for end in range(context + chunk, sound.shape[1], chunk):
        inputs = {"input": sound[:, end - context - chunk : end].copy(), "sr": np.array(rate)}
        actual = model.run(inputs | {"state": ours})
        expected = oracle(inputs | {"state": theirs})
        assert_outputs_match(actual, expected)
        ours, theirs = actual["stateN"], expected["stateN"]
        speech.append(actual["output"])
    assert np.max(speech[:10]) < 0.1
    assert np.max(speech, axis=0).min() > 0.9


def test_volleyball_agent_samples_legal_actions_as_often_as_onnx_runtime(shared):
    path = shared / "data/models/onnx/rl_unity_volleyball.onnx"
    model, oracle = twite.load(path, threads=1, seed=0), load_oracle(path)
    starts = np.array([0, 3, 6, 9])  # Of the four branches' choices, among the eleven.
    random = np.random.default_rng(0)
    masks = random.random((500, 11)) < 0.5
    np.put_along_axis(masks, starts + random.integers([3, 3, 3, 2], size=(500, 4)), True, axis=1)
    outputs = model.run({"obs_0": noise((500, 11)), "action_masks": masks.astype(np.float32)})
    np.testing.assert_array_equal(outputs["discrete_action_output_shape"], [[3, 3, 3, 2]])
    assert np.take_along_axis(masks, starts + outputs["discrete_actions"], axis=1).all()

    def shares(run, count=2000):
        """How often each choice is made, in each of 30 situations."""
        seen = np.repeat(noise((30, 11)), count, axis=0)
        actions = run({"obs_0": seen, "action_masks": np.ones_like(seen)})["discrete_actions"]
        return np.eye(11)[starts + actions].reshape(30, -1, 11).sum(axis=1) / count

    theirs = shares(oracle)
    assert ((theirs > 0.2) & (theirs < 0.8)).any(), "the agent leaves nothing to chance"
    np.testing.assert_allclose(shares(model.run), theirs, atol=0.1)  # Six standard deviations.
