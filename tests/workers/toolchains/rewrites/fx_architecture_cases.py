"""The parts of text and image architectures that need a rewrite, by that rewrite."""

import torch
from torch import nn
from torch.nn import functional
from transformers.models.mixtral import modeling_mixtral

from tests.workers.toolchains.rewrites.fx_cases import ROWS, VOLUME, Case, layer

SIX = (2, 3, 2, 4, 2, 3)


def experts():
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_local_experts": 3, "num_attention_heads": 1}
    block = modeling_mixtral.MixtralSparseMoeBlock(
        modeling_mixtral.MixtralConfig(**sizes, experts_implementation="grouped_mm")
    )
    for parameter in block.parameters():
        nn.init.normal_(parameter, std=0.3)
    return block


def casts(x):
    fill = torch.where(x > 0, 0.0, torch.finfo(x.dtype).min)
    return x.masked_fill(fill.bool(), 2) + x.masked_fill((x.relu() * 3).bool(), 3)


def chunked_attention(x):
    scores = torch.einsum("bclhn,bcshn->bclsh", x, x.flip(2))
    return torch.einsum("bclsh,bcshp->bclhp", scores, x)


def other_equations(x):
    results = [
        torch.einsum("...qhd,...khd->...hqk", x, x),
        torch.einsum("abcde,ed,ac", x, x[0, 0, 0].T, x[:, 0, :, 0, 0]),
        torch.einsum("abcde,abcde->db", x, x[:, :, :1]),
        torch.einsum("abc,de->eadb", x[..., 0, 0], x[0, 0, 0]),
        torch.einsum("abcde->edabc", x),
    ]
    return torch.cat([result.flatten() for result in results])


def windows(x, project):
    x = x.reshape(SIX)
    query, key, value = project(x).unbind(1)
    scores = query.unsqueeze(2) @ key.unsqueeze(2).transpose(-1, -2)
    scores += value[..., :1].unsqueeze(2)
    return torch.stack([scores.softmax(-1).amax(2), scores.mean((2,))], 3).reshape(-1, 8)


def six_axes_along(x):
    x = x.reshape(SIX)
    parts = [x.sum((1, -1)), x[:, :, :, 1:3], x[:, -1], x.flip(2, 3), x.roll(1, 3), x.chunk(2, 1)[1], x.var(3)]
    parts += [torch.cat([x, x[..., :1]], -1), x[:, :1].expand(2, 5, *SIX[2:]), torch.where(x > 0, x[0], 2.0)]
    return torch.cat([part.flatten() for part in parts])


def recurrence(x):
    result = torch.zeros_like(x)
    result[:, 0] = x[:, 1]
    result[:, -1] = result[:, 0] * x[:, 2]
    result[..., 2].add_(1)
    return result


def keys(x):
    joined = x.new_empty(2, 4, 22)
    joined[..., :11], joined[..., 11:] = x, x * 2
    return joined


def close_scores():
    return torch.stack([torch.randperm(8) for _ in range(16)]) * 1e-4 + 1e-3


def routed(x):
    weights, places = x.softmax(-1).topk(2)
    return weights * places


def rotary(x):
    turns = torch.polar(torch.ones(4, 3), torch.arange(12.0).reshape(4, 3))
    return torch.view_as_real(torch.view_as_complex(x.reshape(1, 4, 2, 3, 2)) * turns[:, None]).flatten(3)


def transforms(x):
    turned = torch.polar(x, x.flip(0)) * torch.complex(x, x * 2).transpose(0, 1).reshape(x.shape)
    parts = [
        torch.fft.fftn(x, dim=(1, 2)).real,
        torch.fft.rfft(x, dim=1, norm="ortho").imag,
        torch.fft.fft(turned).imag,
    ]
    return torch.cat(parts, 1) / 8


def branches(x, linear):
    def nested(x):
        return torch.cond(x.amin() > -2.4, torch.tanh, torch.sigmoid, (x,)), x + 1

    first, second = torch.cond((x > 2.4).any(), nested, lambda x: (linear(x), x * 2), (x,))
    return first - second


def guarded_root(x):
    """The side that is not taken is NaN."""
    return torch.cond(x.amin() > 0, torch.sqrt, torch.tanh, (x,))


def sometimes_positive():
    return torch.rand(ROWS) + torch.randn(1).sign() + 0.1


CASES = {
    "both_branches": [
        Case(lambda x: torch.cond(x[:1, :1, :1] > 0, torch.sin, torch.cos, (x[0],)).sum(0), ROWS, fault="fails"),
        Case(branches, ROWS, (lambda: nn.Linear(11, 11),), fault="fails"),
        Case(branches, ROWS, (lambda: nn.Linear(11, 11),), "16a8w", fault="fails"),
        Case(guarded_root, sometimes_positive, fault="fails"),
        Case(guarded_root, sometimes_positive, precision="16a8w", fault="fails"),
    ],
    "cast_to_boolean": [
        Case(casts, fault="wrong"),
        Case(lambda x: x.float().masked_fill(x.bool(), 2), lambda: torch.randint(-2, 3, ROWS) * 128, fault="wrong"),
    ],
    "complex_numbers": [Case(rotary, (1, 4, 2, 6)), Case(transforms, ROWS)],
    "einsum": [Case(chunked_attention, VOLUME, fault="on the CPU"), Case(other_equations, (2, 3, 4, 2, 3))],
    "empty_tensors": [Case(keys, ROWS, fault="on the CPU")],
    "fewer_axes": [
        Case(windows, (12, 24), (lambda: nn.Linear(3, 4),), fault="fails"),
        Case(six_axes_along, (12, 24), fault="on the CPU"),
        Case(
            lambda x: (-x).tanh().cumsum(2) + x.sin() * x.cos() + (x * x + 1).sqrt().log(), VOLUME, fault="on the CPU"
        ),
    ],
    "moved_places": [Case(lambda x: x.topk(2)[1].reshape(-1).float(), close_scores, fault="wrong")],
    "sorted_experts": [layer(experts, (1, 6, 16), fault="fails")],
    "top_scores": [Case(routed, close_scores, fault="wrong")],
    "triangles": [Case(lambda x: x.tril(-1) + x * (x > 0).tril(2), fault="on the CPU")],
    "uncounted_padding": [
        Case(lambda x: functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False), (1, 16, 16, 16), fault="wrong"),
        Case(lambda x: functional.avg_pool1d(x, 4, 3, 2, count_include_pad=False), ROWS),
    ],
    "written_rows": [Case(recurrence, ROWS, fault="on the CPU")],
}
