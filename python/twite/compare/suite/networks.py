"""Builds the suite's networks, and exports them as the sources of all other formats."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from .. import arrays
from . import BUILT_IN, weights

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_SIZES = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}


class Encoder(nn.Module):
    """BERT's hidden states. The mask is made here, in operators that every converter has."""

    def __init__(self, bert: Any) -> None:
        super().__init__()
        self.embeddings, self.encoder = bert.embeddings, bert.encoder

    def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
        mask = (attention_mask.float() - 1).reshape(len(input_ids), 1, 1, -1) * 10_000
        hidden = self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        return self.encoder(hidden, attention_mask=mask)[0]


def build(name: str, pretrained: bool = False) -> nn.Module:
    if name == "minilm":
        from transformers import BertConfig, BertModel

        if pretrained:
            return Encoder(BertModel.from_pretrained(MINILM, attn_implementation="eager"))
        return Encoder(BertModel(BertConfig(**MINILM_SIZES, attn_implementation="eager")))
    if name == "mobilenet_v1":
        import timm

        return timm.create_model("mobilenetv1_100.ra4_e3600_r224_in1k", pretrained=pretrained)
    from torchvision.models import get_model

    if pretrained:
        return get_model(name, weights="DEFAULT")
    has_heads = name in ("inception_v3", "googlenet")
    options = {"aux_logits": False, "init_weights": False} if has_heads else {}
    return get_model(name, weights=None, **options)


def export(name: str, pretrained: bool, target: str, samples: str) -> None:
    """Writes `target`, a .pt2 file, and the same network as .onnx beside it."""
    warnings.simplefilter("ignore")
    torch.backends.mha.set_fastpath_enabled(False)  # No converter has its fused operator.
    torch.manual_seed(0)
    model = build(name, pretrained).eval().requires_grad_(False)
    calls = [tuple(map(torch.from_numpy, call.values())) for call in arrays.load(samples)]
    if not pretrained and BUILT_IN[name].dtype == "float32":
        weights.seed_classifier(model, torch.cat([image for (image,) in calls]))
    torch.export.save(torch.export.export(model, calls[0]), target)
    onnx, names = Path(target).with_suffix(".onnx"), list(BUILT_IN[name].inputs)
    torch.onnx.export(model, calls[0], onnx, input_names=names, opset_version=17, dynamo=False)
