"""Families of timm, each with few and narrow blocks and random weights."""

import dataclasses
import random

import timm
import torch
from timm.models import byobnet, efficientnet, ghostnet, maxxvit, metaformer, mobilenetv3, mobilevit, regnet

from tests.bench.coverage import exporting

_SIDE = 64
_SIZED = {"img_size": _SIDE}
_PATCHES = {**_SIZED, "patch_size": 16, "embed_dim": 32, "depth": 2, "num_heads": 2}


def _blocks(family, *definitions, **settings):
    stages = efficientnet.decode_arch_def([[definition] for definition in definitions])
    return family(stages, stem_size=8, num_features=32, **settings)


def _mobilevit():
    attention = mobilevit._mobilevit_block(d=1, c=24, s=2, transformer_dim=32, transformer_depth=1, patch_size=2)
    stages = (mobilevit._inverted_residual_block(d=1, c=16, s=2), attention)
    return byobnet.ByobNet(dataclasses.replace(mobilevit.model_cfgs["mobilevit_xxs"], blocks=stages))


def _named(name, **settings):
    return lambda: timm.create_model(name, **settings)


FAMILIES = {
    "convnext": _named("convnextv2_atto", depths=(1, 1, 1, 1), dims=(8, 16, 24, 32)),
    "densenet": _named("densenet121", growth_rate=8, block_config=(2, 2)),
    "efficientnet": lambda: _blocks(
        efficientnet.EfficientNet,
        *("ds_r1_k3_s1_e1_c8_se0.25", "ir_r2_k5_s2_e4_c16_se0.25"),
        act_layer=torch.nn.SiLU,
        pad_type="same",
    ),
    "eva": _named("eva02_tiny_patch14_224", **_PATCHES),
    # Kernel, hidden channels, channels, squeeze ratio, stride.
    "ghostnet": lambda: ghostnet.GhostNet([[[3, 16, 16, 0, 1]], [[5, 48, 24, 0.25, 2]]], version="v2"),
    "levit": _named("levit_128s", **_SIZED, embed_dim=(32, 48), key_dim=8, depth=(1, 1), num_heads=(2, 3)),
    "maxvit": lambda: maxxvit.MaxxVit(
        dataclasses.replace(maxxvit.model_cfgs["maxvit_tiny_tf"], embed_dim=(32,), depths=(1,), stem_width=8),
        **_SIZED,
    ),
    "mobilenetv3": lambda: _blocks(
        mobilenetv3.MobileNetV3,
        *("ds_r1_k3_s2_e1_c8_se0.25_nre", "ir_r2_k5_s2_e4_c16_se0.25"),
        act_layer=torch.nn.Hardswish,
        se_layer=lambda *sizes, **more: efficientnet.SqueezeExcite(*sizes, **more, gate_layer="hard_sigmoid"),
    ),
    "mobilevit": _mobilevit,
    "poolformer": lambda: metaformer.MetaFormer(
        depths=(1, 1), dims=(16, 32), norm_layers=metaformer.GroupNorm1, downsample_norm=None, use_mlp_head=False
    ),
    "pvt": _named("pvt_v2_b0", depths=(1, 1), embed_dims=(16, 32), num_heads=(1, 2), sr_ratios=(4, 2), mlp_ratios=2),
    "regnet": lambda: regnet.RegNet(
        dataclasses.replace(regnet.model_cfgs["regnety_002"], depth=4, w0=16, wa=8, wm=1.35)
    ),
    "resnet": _named("resnet18d", layers=(1, 1, 1, 1), channels=(8, 16, 24, 32)),
    "swin": _named(
        "swin_tiny_patch4_window7_224", **_SIZED, embed_dim=16, depths=(2, 1), num_heads=(2, 2), window_size=4
    ),
    "tiny_vit": _named("tiny_vit_5m_224", embed_dims=(16, 32), depths=(1, 2), num_heads=(2, 2), window_sizes=(3, 3)),
    "vit": _named("vit_tiny_patch16_224", **_PATCHES),
}


def as_if_trained(model, side=_SIDE):
    """Many blocks start out multiplied by zero, which would hide their faults, and batch norms with no statistics."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.abs().max() < 1e-3:
                parameter.normal_(std=0.2)
        for module in model.modules():
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                module.momentum = 1
        model.train()(torch.randn(16, 3, side, side))
    return model.eval()


def save_one(folder, family):
    torch.manual_seed(0)
    model, (example, fresh) = as_if_trained(FAMILIES[family]()), torch.randn(2, 1, 3, _SIDE, _SIDE)
    return exporting.save(folder / f"{family}.pt2", model, (example.clone(),), (fresh,))


def save(folder, count, seed):
    return [save_one(folder, name) for name in random.Random(seed).sample(list(FAMILIES), len(FAMILIES))[:count]]
