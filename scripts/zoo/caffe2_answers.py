"""Runs pairs of nets in Caffe2, whose environment has Python 3.8.

Each folder that is named has init_net.pb, predict_net.pb and inputs.npz, and gets outputs.npz.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python import workspace


def answer(folder: Path) -> None:
    workspace.ResetWorkspace()
    workspace.RunNetOnce((folder / "init_net.pb").read_bytes())
    for name, array in np.load(folder / "inputs.npz").items():
        workspace.FeedBlob(name, np.ascontiguousarray(array))
    predict = NetDef.FromString((folder / "predict_net.pb").read_bytes())
    for op in predict.op:
        op.name = ""  # Caffe2 refuses a global pooling that has "Pool" in its name, as ONNX's have.
    workspace.RunNetOnce(predict)
    outputs = {name: workspace.FetchBlob(name) for name in predict.external_output}
    # A scratch blob that was never written comes as a text.
    arrays: dict[str, Any] = {
        name: each for name, each in outputs.items() if isinstance(each, np.ndarray)
    }
    np.savez(folder / "outputs.npz", **arrays)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        try:
            answer(Path(argument))
        except RuntimeError as error:
            Path(argument, "error.txt").write_text(str(error))
