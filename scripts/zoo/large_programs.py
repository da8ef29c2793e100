"""The six classifiers, and trained transformers from Hugging Face, as .pt2 files."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim
from twite.compare.suite import weights

from zoo.catalog import HEADLINE
from zoo.programs import BOTH, DEFAULT, Group, Inputs, Program

AUTO = Dim.AUTO


def classifier(name: str) -> Program:
    entry = HEADLINE[name]
    model = entry.build()
    weights.randomize(model, entry.damped)
    weights.calibrate(model, entry.shapes[0])
    return Program(model, [{"x": torch.randn(entry.shapes[0])}])


def pretrained(kind: str, name: str) -> Any:
    import transformers  # Slow to import, and most groups do without.

    return getattr(transformers, kind).from_pretrained(name).eval()


class Logits(nn.Module):
    def __init__(self, model: nn.Module, **options: Any) -> None:
        super().__init__()
        self.model = model
        self.options = options

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        return {"logits": self.model(**inputs, **self.options).logits}


class Decoder(nn.Module):
    """A causal language model whose cache is plain tensors."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, past_key_values: list[dict[str, Tensor]]) -> Any:
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer, past in enumerate(past_key_values):
            cache.update(past["key"], past["value"], layer)
        logits = self.model(input_ids, past_key_values=cache, use_cache=True).logits
        present = [{"key": layer.keys, "value": layer.values} for layer in cache.layers]
        return {"logits": logits, "present": present}


def distilgpt2() -> Program:
    model = pretrained("AutoModelForCausalLM", "distilbert/distilgpt2")

    def call(steps: int, past: int) -> Inputs:
        cache = [
            {part: torch.randn(1, 12, past, 64) for part in ("key", "value")} for _ in range(6)
        ]
        return {"input_ids": torch.randint(50257, (1, steps)), "past_key_values": cache}

    def greedy() -> dict[str, Any]:
        prompt = torch.tensor([[464, 1266, 835, 284, 2193, 257, 649, 3303, 318]])
        tokens = model.generate(prompt, max_new_tokens=50, do_sample=False)
        return {"prompt": prompt, "tokens": tokens[0, prompt.shape[1] :]}

    cache = [{"key": {2: AUTO}, "value": {2: AUTO}}] * 6
    sizes = {"input_ids": {1: AUTO}, "past_key_values": cache}
    return Program(Decoder(model), [call(3, 5), call(1, 1)], sizes, notes=greedy)


def vit_base() -> Program:
    model = pretrained("AutoModelForImageClassification", "google/vit-base-patch16-224")
    return Program(Logits(model), [{"inputs": {"pixel_values": torch.randn(1, 3, 224, 224)}}])


def t5_small() -> Program:
    def call(batch: int, source: int, target: int) -> Inputs:
        mask = torch.ones(batch, source, dtype=torch.int64)
        mask[-1, source // 2 + 1 :] = 0
        return {
            "input_ids": torch.randint(32000, (batch, source)),
            "attention_mask": mask,
            "decoder_input_ids": torch.randint(32000, (batch, target)),
        }

    model = Logits(pretrained("AutoModelForSeq2SeqLM", "google-t5/t5-small"), use_cache=False)
    calls = [{"inputs": call(*sizes)} for sizes in ((2, 9, 4), (1, 40, 1), (3, 1, 20))]
    sizes = {name: {0: AUTO, 1: AUTO} for name in calls[0]["inputs"]}
    return Program(model, calls, {"inputs": sizes})


def whisper_tiny() -> Program:
    def call(steps: int) -> Inputs:
        tokens = torch.randint(50000, (1, steps))
        return {"input_features": torch.randn(1, 80, 3000) / 2, "decoder_input_ids": tokens}

    model = Logits(pretrained("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny"), use_cache=False)
    sizes = {"inputs": {"input_features": None, "decoder_input_ids": {1: AUTO}}}
    return Program(model, [{"inputs": call(steps)} for steps in (4, 1)], sizes)


LARGE: Group = {
    "distilgpt2": (distilgpt2, DEFAULT),
    "t5_small": (t5_small, DEFAULT),
    "whisper_tiny": (whisper_tiny, DEFAULT),
    "vit_base": (vit_base, DEFAULT),
} | {name: (partial(classifier, name), DEFAULT if name == "vgg16" else BOTH) for name in HEADLINE}
