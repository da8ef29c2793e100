"""Writes the transformer in next_app.pt2 as ExecuTorch programs too. Needs the executorch package.

next_app.pte has only ATen operators, and next_app.xnnpack.pte is lowered to XNNPACK.
"""

from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from next_app import MOST_STEPS, NextApp, make_call
from torch.export import Dim


def main() -> None:
    folder = Path(__file__).parent
    model = NextApp().eval()
    model.load_state_dict(torch.export.load(folder / "next_app.pt2").state_dict)
    src, context = make_call(5, 3)
    both = {0: Dim("steps", max=MOST_STEPS), 1: Dim("batch", max=256)}
    fixed = {"scale": None, "device": None}
    sizes = {"src": both, "context": {"len": {0: both[1]}, "time": both} | fixed}
    for name, partitioners in ("next_app", []), ("next_app.xnnpack", [XnnpackPartitioner()]):
        # A .pte keeps the names of only those arguments that are passed by keyword.
        program = torch.export.export(
            model, (), {"src": src, "context": context}, dynamic_shapes=sizes
        )
        lowered = to_edge_transform_and_lower(program, partitioner=partitioners)
        (folder / f"{name}.pte").write_bytes(lowered.to_executorch().buffer)


if __name__ == "__main__":
    main()
