"""Prints what single operators keep at fp16 on the emulator, with the vendor's compiler alone."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from tests.bench.coverage import isolation, judge
from tests.support.service import Service

_WIDTH = 128
# Most of a trained network's activations are negative.
_MEANS = (0, -2.5)
_OPERATORS = {
    "layer norm": lambda x: functional.layer_norm(x, (_WIDTH,)),
    "softmax": lambda x: x.softmax(-1),
    "GELU": functional.gelu,
    "SiLU": functional.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "hardswish": functional.hardswish,
}


class _Operators(torch.nn.Module):
    """Each after a linear layer of its own: behind a clamp, and directly."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(_WIDTH, _WIDTH) for _ in range(4 * len(_OPERATORS)))
        for number, layer in enumerate(self.layers):
            layer.weight.data.normal_(std=_WIDTH**-0.5)
            layer.bias.data += _MEANS[number % 2]

    def forward(self, x):
        given = [layer(x) if number % 4 > 1 else layer(x).clamp(min=-30) for number, layer in enumerate(self.layers)]
        return [operator(y) for row, operator in enumerate(_OPERATORS.values()) for y in given[4 * row : 4 * row + 4]]


def _outputs(binary, x):
    from tests.bench import emulate

    return emulate.outputs(binary, [x])


def main():
    torch.manual_seed(0)
    module, x = _Operators().eval().requires_grad_(False), torch.randn(1, 32, _WIDTH)
    with tempfile.TemporaryDirectory() as name, Service(folder := Path(name), farm=None) as service:
        torch.export.save(torch.export.export(module, (x,)), folder / "m.pt2")
        service.cli(
            "compile",
            folder / "m.pt2",
            "--soc",
            "SM8650",
            "--no-repair",
            "--no-validate",
            "--no-estimate",
            "-o",
            folder,
        )
        isolation.prepare()
        outputs = isolation.call(_outputs, folder / "SM8650" / "m.pte", x.numpy())
    scores = [str(judge.score([golden.numpy()], [output])) for golden, output in zip(module(x), outputs, strict=True)]
    print(
        "| Operator | Alone | Alone, around -2.5 | Fused with a linear layer | Fused, around -2.5 |\n"
        + "|---" * 5
        + "|"
    )
    for title, row in zip(_OPERATORS, np.reshape(scores, (-1, 4)), strict=True):
        print(f"| {title} | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
