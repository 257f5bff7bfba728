"""The architectures of models whose times Qualcomm publishes, under its names and at its sizes, with random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import nn


@dataclass(frozen=True)
class Architecture:
    kind: str
    make: Callable[[], Any]
    example: Callable[[], tuple[Any, ...]]


class _Plain(nn.Module):  # type: ignore[misc]
    """A model of transformers, with tensors for its results."""

    def __init__(self, inner: Any, outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.inner, self.outputs = inner, outputs

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        results = self.inner(*inputs)
        return tuple(results[name] for name in self.outputs)


def _picture(side: int, channels: int = 3) -> Callable[[], tuple[Any, ...]]:
    return lambda: (torch.rand(1, channels, side, side),)


def _text(tokens: int) -> Callable[[], tuple[Any, ...]]:
    return lambda: (torch.randint(1000, (1, tokens)), torch.ones(1, tokens, dtype=torch.int64))


def _torchvision(name: str, side: int = 224, kind: str = "convolutional", **more: Any) -> Architecture:
    return Architecture(kind, lambda: torchvision.models.get_model(name, **more), _picture(side))


def _timm(name: str, side: int = 224, kind: str = "convolutional") -> Architecture:
    return Architecture(kind, lambda: timm.create_model(name), _picture(side))


def _transformer(
    name: str, example: Any, outputs: str = "logits", kind: str = "transformer", **more: Any
) -> Architecture:
    def make() -> Any:
        model = getattr(transformers, name)
        return _Plain(model(model.config_class(attn_implementation="eager", **more)), tuple(outputs.split()))

    return Architecture(kind, make, example)


def _detr(name: str, backbone: str) -> Architecture:
    settings = {"backbone": backbone, "use_pretrained_backbone": False, "num_labels": 91}
    return _transformer(f"{name}ForObjectDetection", _picture(480), "logits pred_boxes", "detector", **settings)


def _dncnn() -> Any:
    widths = [1, *[64] * 16]
    layers = [each for width in widths[:-1] for each in (nn.Conv2d(width, 64, 3, padding=1), nn.ReLU())]
    return nn.Sequential(*layers, nn.Conv2d(64, 1, 3, padding=1))


_WITHOUT_EXTRAS = {"aux_logits": False, "init_weights": False}
_MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
_ELECTRA = {"embedding_size": 768, "hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
ARCHITECTURES = {
    **{name: _torchvision(name) for name in ("resnet18", "resnet50", "resnet101", "densenet121", "squeezenet1_1")},
    **{name: _torchvision(name) for name in ("mobilenet_v2", "mobilenet_v3_small", "mobilenet_v3_large")},
    **{name: _torchvision(name) for name in ("efficientnet_b0", "regnet_y_800mf", "convnext_tiny", "convnext_base")},
    "resnext50": _torchvision("resnext50_32x4d"),
    "resnext101": _torchvision("resnext101_32x8d"),
    "wideresnet50": _torchvision("wide_resnet50_2"),
    "regnet": _torchvision("regnet_x_3_2gf"),
    "mnasnet05": _torchvision("mnasnet0_5"),
    "shufflenet_v2": _torchvision("shufflenet_v2_x0_5"),
    "googlenet": _torchvision("googlenet", **_WITHOUT_EXTRAS),
    "inception_v3": _torchvision("inception_v3", 299, **_WITHOUT_EXTRAS),
    "efficientnet_b4": _torchvision("efficientnet_b4", 380),
    "efficientnet_v2_s": _torchvision("efficientnet_v2_s", 384),
    "efficientnet_lite4": _timm("efficientnet_lite4", 300),
    "mobilenet_v4": _timm("mobilenetv4_conv_medium"),
    "inception_v4": _timm("inception_v4", 299),
    "dla102x": _timm("dla102x"),
    "dncnn": Architecture("convolutional", _dncnn, _picture(256, 1)),
    "vit": _torchvision("vit_b_16", kind="transformer"),
    "swin_tiny": _torchvision("swin_t", kind="transformer"),
    "efficientformer": _timm("efficientformer_l1", kind="transformer"),
    "efficientvit_b2_cls": _timm("efficientvit_b2", kind="transformer"),
    "levit": _timm("levit_128s", kind="transformer"),
    "mobile_vit": _transformer("MobileViTForImageClassification", _picture(224), num_labels=1000),
    "segformer_base": _transformer("SegformerForSemanticSegmentation", _picture(512), num_labels=150),
    "minilm_v2": _transformer("BertModel", _text(128), "last_hidden_state", **_MINILM),
    "electra_bert_base_discrim_google": _transformer("ElectraForPreTraining", _text(384), **_ELECTRA),
    "detr_resnet50": _detr("Detr", "resnet50"),
    "detr_resnet101": _detr("Detr", "resnet101"),
    "conditional_detr_resnet50": _detr("ConditionalDetr", "resnet50"),
}
