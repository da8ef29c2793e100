"""Programs that scripts/zoo saved with torch.export, against what PyTorch answered."""

import json
import pickle

import numpy as np
import pytest
import twite

from exported import CACHE
from oracle import assert_outputs_match

SMALL = CACHE / "small_programs"
LARGE = CACHE / "large_programs"


class Unpickler(pickle.Unpickler):
    """Reads the zoo's named tuples as dicts, since the zoo itself needs PyTorch."""

    def find_class(self, module, name):
        if name != "Pair":
            return super().find_class(module, name)
        return type(name, (), {"__new__": lambda _, low, high: {"low": low, "high": high}})


def recorded(path, kind="calls"):
    with (path.parent / f"{path.name.split('.')[0]}.{kind}").open("rb") as file:
        return Unpickler(file).load()


def each_program(folder):
    names = json.loads((folder / "index.json").read_text())
    return pytest.mark.parametrize("path", [folder / name for name in names], ids=names)


def flat(tree, path=None):
    if path is None:
        path = "" if isinstance(tree, dict) else "output"
    if isinstance(tree, list | tuple):
        tree = dict(enumerate(tree))
    if not isinstance(tree, dict):
        return {} if tree is None else {path: np.asarray(tree)}
    parts = (flat(item, f"{path}.{key}".lstrip(".")) for key, item in tree.items())
    return {name: array for part in parts for name, array in part.items()}


@each_program(SMALL)
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_small_program_matches_pytorch(path, backend):
    model = twite.load(path, backend=backend, threads=1)
    state = model.new_state() if path.name.startswith("buffers") else None
    calls = recorded(path)
    for inputs, expected in calls if backend == "cpu" else calls[:6]:
        outputs = model.run(inputs, state=state)
        assert list(outputs) == list(flat(expected))
        for name, want in flat(expected).items():
            np.testing.assert_allclose(outputs[name], want, 1e-5, 1e-4, err_msg=name, strict=True)


@each_program(LARGE)
def test_large_program_matches_pytorch(path):
    model = twite.load(path, threads=1)
    for inputs, expected in recorded(path):
        assert_outputs_match(model.run(inputs), flat(expected))


def test_distilgpt2_gives_the_greedy_tokens_of_pytorch():
    path = LARGE / "distilgpt2.default.pt2"
    notes = recorded(path, "notes")
    model = twite.load(path, threads=1)
    state, ids, tokens = model.new_state(), notes["prompt"], []
    for _ in range(50):
        ids = model.run({"input_ids": ids}, state=state)["logits"][:, -1:].argmax(-1)
        tokens.append(ids.item())
    assert tokens == notes["tokens"].tolist()


@pytest.mark.parametrize("dialect", ["default", "core"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": None}, 'missing input "context.time"'),
        ({"tme": np.zeros((12, 3), np.int64)}, 'unknown input "context.tme"'),
        ({"time": np.zeros((12, 3), np.float32)}, "expected int64"),
        ({"time": np.zeros((11, 3), np.int64)}, 'as in "src"'),
        ({"time": np.full((12, 3), 24)}, "24"),
        ({"scale": 2.5}, "fixed at export"),
        ({"device": "cuda"}, "fixed at export"),
    ],
)
def test_a_bad_call_leaves_the_model_working(dialect, change, message):
    path = SMALL / f"dict_transformer.{dialect}.pt2"
    inputs, expected = recorded(path)[0]
    model = twite.load(path, threads=1)
    with pytest.raises(twite.InvalidInputError, match=message):
        model.run(inputs | {"context": inputs["context"] | change})
    needed = {name: inputs["context"][name] for name in ("len", "time")}
    assert_outputs_match(model.run(inputs | {"context": needed}), flat(expected))


@pytest.mark.parametrize(
    ("sizes", "message"), [((5, 4, 10), "relation"), ((6, 4, 8), "relation"), ((3, 2, 4), "pair")]
)
def test_sizes_must_keep_their_relations_and_ranges(sizes, message):
    path = SMALL / "nested.default.pt2"
    inputs = recorded(path)[0][0]
    inputs["pair"]["low"], inputs["pair"]["high"], inputs["extra"][0]["a"] = (
        np.ones(size, np.float32) for size in sizes
    )
    with pytest.raises(twite.InvalidInputError, match=message):
        twite.load(path).run(inputs)


def test_sizes_must_take_the_branch_that_was_traced():
    with pytest.raises(twite.InvalidInputError, match="% 3"):
        twite.load(SMALL / "guarded.default.pt2").run(np.ones(5, np.float32))
