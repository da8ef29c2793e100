"""Samples of saved training for test_stored.py: agents, and checkpoints from each front end."""

import numpy as np
import twite
from safetensors import safe_open

import caffe2_writer
import pt2_writer
import pte_writer
import tflite_writer
from oracle import noise
from trainees import LABELS, X, noisy_network, perceptron_file

WEIGHT, BIAS = noise((3, 4), 1), noise(3, 2)


def contents(file):
    """All that is in a file, by the safetensors package."""
    with safe_open(file, "np") as opened:
        arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        tensors = {name: (a.dtype, a.shape, a.tobytes()) for name, a in arrays.items()}
        return opened.metadata() | tensors


def assert_saved_alike(stored, again):
    """A format whose keys change must say here what becomes of the old ones."""
    old, new = contents(stored), contents(again)
    lost = {key for key in old if old[key] != new.get(key)} - {"twite.checksum", "twite.version"}
    assert not lost, f"{stored} has not come back whole"


def saved_keys(folder):
    for file in folder.glob("*.safetensors"):
        found = contents(file)
        yield f"{file.stem}: version {found['twite.version']}"
        for key, value in found.items():
            yield f"{file.stem}: {key}: {value[0] if isinstance(value, tuple) else 'text'}"


# ---- Agents


def write_agents(folder, _):
    small = {"batch_size": 4, "warmup_steps": 8, "replay_capacity": 16, "seed": 2**64 - 1}
    own = twite.Network([2]).dense(3).batch_norm().dropout(0.1).dense(2).build()
    plain = {"dueling": False, "layer_norm": False, "target_every": 9, "averaged_updates": 0}
    agents = {
        "tabular": twite.TabularAgent(2, 2, discount=0.5),
        "dqn": twite.DqnAgent(2, 2, hidden=[3, 2], prioritized=True, **small),
        "dqn_without_replay": twite.DqnAgent(2, 2, hidden=[3], **plain, **small),
        "dqn_on_model": twite.DqnAgent(model=own, **small),
    }
    for name, agent in agents.items():
        for step in range(30):
            action = agent.explore(step % 2)
            running = twite.Outcome.running(action, 1 - step % 2, opponent_next=step % 3 == 0)
            agent.observe(step % 2, action, running if step % 7 else twite.Outcome.terminated(1))
        agent.explore(0, {1})
        agent.save(folder / f"{name}.safetensors", replay="without" not in name)


def read_agents(folder, _):
    answers = {}
    for file in sorted(folder.glob("*.safetensors")):
        agent = twite.Agent.load(file)
        agent.save(folder / "again", replay="twite.replay.actions" in contents(file))
        assert_saved_alike(file, folder / "again")
        answers[file.stem] = {
            "counts": [agent.steps, agent.episodes, agent.updates],
            "exploration": agent.exploration,
            "q_values": [agent.q_values(state).tolist() for state in range(2)],
        }
    return answers


# ---- Checkpoints. One belongs to its model by the names that the importer gives to the weights
# and the operators, so there is one for each format.


def tflite_file():
    model = tflite_writer.Writer()
    operands = [model.input((1, 4), name="x"), model.constant(WEIGHT), model.constant(BIAS)]
    options = tflite_writer.table("FullyConnectedOptions")
    model.outputs = [model.op("FULLY_CONNECTED", operands, model.tensor((1, 3)), options)]
    return bytes(model)


def pt2_file():
    program = pt2_writer.Program()
    program.weight("w", WEIGHT.ravel(), [3, 4], role="parameter")
    program.weight("b", BIAS, [3])
    program.input("x", [4, 4])
    result = program.call("linear.default", [4, 3], input="x", weight="w", bias="b")
    return pt2_writer.archive(program.members(result))


def pte_file():
    method = pte_writer.Method()
    operands = method.constant(BIAS), method.input((4, 4)), method.constant(WEIGHT.T.copy())
    method.outputs = [method.kernel("aten::addmm.out", *operands, 1, 1, out=method.tensor((4, 3)))]
    return pte_writer.program(method)


def caffe2_files():
    return caffe2_writer.pair([caffe2_writer.op("FC", "x w b")], {"w": WEIGHT, "b": BIAS}, ["x"])


def onnx_file():
    return perceptron_file().SerializeToString()


# The model's files, and the trainer's options, which stay as they are for the stored checkpoints.
TRAINERS = {
    "adam": (onnx_file, {"optimizer": twite.Adam(0.05), "accumulation": 2}),
    "frozen_body": (onnx_file, {"optimizer": twite.SGD(0.1, 0.9), "trainable": "head.*"}),
    "network": (tuple, {"optimizer": twite.AdamW(0.02), "schedule": twite.CosineSchedule(9)}),
    "tflite": (tflite_file, {"optimizer": twite.SGD(0.1)}),
    "pt2": (pt2_file, {}),
    "pte": (pte_file, {}),
    "caffe2": (caffe2_files, {}),
}


def make_trainer(folder, name):
    files = sorted(folder.glob(f"{name}.*.model"))
    return twite.Trainer(twite.load(*files) if files else noisy_network(), **TRAINERS[name][1])


def write_checkpoints(folder, _):
    for name, (make, _) in TRAINERS.items():
        made = make()
        for index, content in enumerate(made if isinstance(made, tuple | list) else [made]):
            (folder / f"{name}.{index}.model").write_bytes(content)
        trainer = make_trainer(folder, name)
        trainer.set_learning_rate(0.03)
        trainer.fit(X, LABELS, epochs=2, batch_size=4, callback=lambda now: now.steps == 5)
        trainer.save(folder / f"{name}.safetensors")


def read_checkpoints(folder, _):
    answers = {}
    for file in sorted(folder.glob("*.safetensors")):
        trainer = make_trainer(folder, file.stem)
        trainer.restore(file)
        trainer.save(folder / "again")
        assert_saved_alike(file, folder / "again")
        answers[file.stem] = {
            "counts": [trainer.steps, trainer.epochs],
            "learning_rate": trainer.learning_rate,
            "loss": trainer.evaluate(X, LABELS).loss,
        }
    return answers


# ---- `twite train`, which makes its network from the table again when it resumes.

TRAIN = "train --data table.csv --hidden 3 --epochs 2 --checkpoint run.safetensors -o out.onnx"


def write_table_run(folder, tool):
    rows = (f"{a:.2f},{50 + 9 * b:.1f},{'abc'[n]}\n" for (a, b, _, _), n in zip(X, LABELS))  # noqa: B905
    (folder / "table.csv").write_text("width,weight,kind\n" + "".join(rows))
    tool(TRAIN)
    for written in folder.glob("out.*"):
        written.unlink()


def read_table_run(folder, tool):
    tool(f"{TRAIN} --resume")
    (scores,) = twite.load(folder / "out.onnx").run(np.float32([[0.5, 55]])).values()
    return {"scores": scores.tolist(), "labels": (folder / "out.labels.txt").read_text().split()}
