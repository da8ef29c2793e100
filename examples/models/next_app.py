"""Trains a tiny transformer that takes a dict, and writes next_app.pt2 beside this file.

From the apps that a made-up person opened, and the hour of each, it predicts the next one.
next_app.properties gets PyTorch's own answers, for tests. Needs PyTorch, and takes some seconds.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

APPS = ("alarm", "news", "mail", "maps", "music", "camera", "photos", "chat")
ALARM, NEWS, MAIL, MAPS, MUSIC, CAMERA, PHOTOS, CHAT = range(len(APPS))
MOST_STEPS = 32
WIDTH = 16

# What follows each app. A chat is an interruption: after it, the app before it is opened again.
BEFORE_NOON = (NEWS, MAIL, MAPS, MUSIC, NEWS, PHOTOS, MAIL, CHAT)
AFTER_NOON = (MUSIC, MUSIC, NEWS, CAMERA, ALARM, PHOTOS, MUSIC, CHAT)


class NextApp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.apps = nn.Embedding(len(APPS), WIDTH)
        self.hours = nn.Embedding(24, WIDTH)
        self.places = nn.Parameter(torch.randn(MOST_STEPS, 1, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, dropout=0, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, len(APPS))

    def forward(self, src: Tensor, context: dict[str, Any]) -> dict[str, Tensor]:
        """`src` and `time` are [steps, batch], and `len` says how many steps are no padding."""
        steps = src.shape[0]
        x = self.apps(src) * context["scale"] + self.hours(context["time"]) + self.places[:steps]
        causal = torch.ones(steps, steps, dtype=torch.bool, device=context["device"]).triu(1)
        padding = torch.arange(steps)[None] >= context["len"][:, None]
        x = self.encoder(x, mask=causal, src_key_padding_mask=padding, is_causal=True)
        return {"logits": self.head(x)}


def make_call(steps: int, batch: int) -> tuple[Tensor, dict[str, Any]]:
    """The scale and the device are fixed at export, so a caller may leave them out."""
    src = torch.randint(len(APPS), (steps, batch))
    context = {
        "len": torch.full((batch,), steps),
        "time": torch.randint(24, (steps, batch)),
        "scale": 1.5,
        "device": "cpu",
    }
    return src, context


def next_apps(src: Tensor, time: Tensor) -> Tensor:
    usual = torch.tensor([BEFORE_NOON, AFTER_NOON])[(time >= 12).long(), src]
    return torch.where(src == CHAT, torch.cat([src[:1], src[:-1]]), usual)


def train(model: NextApp, updates: int) -> None:
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, total_steps=updates)
    for _ in range(updates):
        src, context = make_call(MOST_STEPS, 32)
        logits = model(src, context)["logits"]
        wanted = next_apps(src, context["time"])
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits.flatten(0, 1), wanted.flatten()).backward()
        optimizer.step()
        schedule.step()


def export(model: NextApp, path: Path) -> None:
    both = {0: Dim("steps", max=MOST_STEPS), 1: Dim("batch", max=256)}
    sizes = (both, {"len": {0: both[1]}, "time": both, "scale": None, "device": None})
    program = torch.export.export(model, make_call(5, 3), dynamic_shapes=sizes)
    program.example_inputs = None
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It names the files of whoever exports.
    torch.export.save(program, path)


def answers(model: NextApp) -> str:
    lines = ["# PyTorch's answers, written by next_app.py. Each tensor is in row-major order."]
    shapes = ((5, 1), (1, 1), (7, 3))
    lines.append(f"calls={len(shapes)}")
    for call, (steps, batch) in enumerate(shapes):
        src, context = make_call(steps, batch)
        context["len"] = (steps - 2 * torch.arange(batch)).clamp(min=1)
        logits = model(src, context)["logits"]
        lines += [f"{call}.steps={steps}", f"{call}.batch={batch}"]
        tensors = {"src": src, "len": context["len"], "time": context["time"], "logits": logits}
        for name, tensor in tensors.items():
            numbers = " ".join(f"{number:.7g}" for number in tensor.flatten().tolist())
            lines.append(f"{call}.{name}={numbers}")
    return "\n".join(lines) + "\n"


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = NextApp()
    train(model, 1500)
    model.eval()
    folder = Path(__file__).parent
    export(model, folder / "next_app.pt2")
    with torch.no_grad():
        src, context = make_call(MOST_STEPS, 200)
        right = model(src, context)["logits"].argmax(2) == next_apps(src, context["time"])
        print(f"right in {right.float().mean():.1%} of new cases")
        (folder / "next_app.properties").write_text(answers(model))


if __name__ == "__main__":
    main()
