"""Exports distilgpt2 with a cache to $TWITE_CACHE/models/distilgpt2.onnx, unless it is there.

The inputs and outputs have the names that Hugging Face's exporter gives them. distilgpt2.json holds
a prompt, and the tokens with which PyTorch continues it.
"""

import json
import warnings
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn

from zoo import CACHE

REPOSITORY = "distilbert/distilgpt2"
PROMPT = "The old lighthouse keeper climbed the stairs and saw that"
NEW_TOKENS = 50


class Step(nn.Module):
    """The model with its cache as a flat list: each layer's keys, and then its values."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, position_ids: Tensor, past: list[Tensor]
    ) -> list[Tensor]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
            # The update appended them to an empty tensor, which would stay in the graph.
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        logits = self.model(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=cache,
            use_cache=True,
        ).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def greedy_tokens(model: nn.Module, prompt: list[int]) -> list[int]:
    """Without a cache, so that they owe nothing to how the export handles it."""
    tokens = list(prompt)
    for _ in range(NEW_TOKENS):
        logits = model(torch.tensor([tokens]), use_cache=False, logits_to_keep=1).logits
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def export(model: nn.Module, config: transformers.GPT2Config, path: Path) -> None:
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    batch, new, old = 2, 3, 5
    past_shape = (batch, config.n_head, old, config.n_embd // config.n_head)
    example = (
        torch.ones(batch, new, dtype=torch.int64),
        torch.ones(batch, old + new, dtype=torch.int64),
        torch.arange(old, old + new).repeat(batch, 1),
        [torch.randn(past_shape) for _ in parts],
    )
    tokens = {0: "batch_size", 1: "sequence_length"}
    partial = path.with_suffix(".partial")
    program = torch.onnx.export(
        Step(model).eval(),
        example,
        input_names=["input_ids", "attention_mask", "position_ids"]
        + [f"past_key_values.{part}" for part in parts],
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_shapes=(
            tokens,
            {0: "batch_size", 1: "total_sequence_length"},
            tokens,
            [{0: "batch_size", 2: "past_sequence_length"} for _ in parts],
        ),
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    program.save(partial, external_data=False)
    partial.replace(path)


def main() -> None:
    path = CACHE / "models/distilgpt2.onnx"
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # The exporter's own deprecation and tracing notices.
    model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY).eval()
    prompt = transformers.AutoTokenizer.from_pretrained(REPOSITORY).encode(PROMPT)
    with torch.no_grad():
        expected = {"prompt": prompt, "tokens": greedy_tokens(model, prompt)}
        path.with_suffix(".json").write_text(json.dumps(expected))
        export(model, model.config, path)


if __name__ == "__main__":
    main()
