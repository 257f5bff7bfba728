"""lstm(x), gru(x) or rnn(x)  ->  linear layers and gates for each step"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing, results

REASON = "ExecuTorch has no rule for quantizing a recurrent layer."
# Of steps times layers times directions.
_MOST_STEPS = 512


def _lstm(given: Any, recalled: Any, _hidden: Any, cell: Any) -> list[Any]:
    enter, keep, new, show = (given + recalled).chunk(4, 1)
    cell = keep.sigmoid() * cell + enter.sigmoid() * new.tanh()
    return [show.sigmoid() * cell.tanh(), cell]


def _gru(given: Any, recalled: Any, hidden: Any) -> list[Any]:
    given, recalled = given.chunk(3, 1), recalled.chunk(3, 1)
    reset, keep = ((given[gate] + recalled[gate]).sigmoid() for gate in range(2))
    new = (given[2] + reset * recalled[2]).tanh()
    return [new + keep * (hidden - new)]


_CELLS: dict[str, Callable[..., list[Any]]] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda given, recalled, _: [(given + recalled).tanh()],
    "rnn_relu": lambda given, recalled, _: [(given + recalled).relu()],
}


def _matches(node: Any, context: Context) -> bool:
    given = nodes.arguments(node)
    # A packed sequence has no `batch_first`.
    if nodes.short_operator(node) not in _CELLS or "batch_first" not in given or context.settings.precision == "fp16":
        return False
    steps = nodes.shape(node.args[0])[given["batch_first"]] * given["num_layers"] * (1 + given["bidirectional"])
    return bool(steps <= _MOST_STEPS and not (given["train"] and given["dropout"]))


def _unrolled(node: Any, x: Any, first: Any, weights: list[Any], has_biases: bool, layers: int, *settings: Any) -> Any:
    *_, both_ways, batch_first = settings
    first, directions = first if isinstance(first, list) else [first], 1 + both_ways
    each, lasts = len(weights) // (layers * directions), []
    x = x.transpose(0, 1) if batch_first else x
    for layer in range(layers):
        passes = []
        for backwards in range(directions):
            index = layer * directions + backwards
            own, state = weights[index * each : (index + 1) * each], [part[index] for part in first]
            outputs, state = _pass(_CELLS[nodes.short_operator(node)], x, state, own, has_biases, bool(backwards))
            passes.append(outputs)
            lasts.append(state)
        x = torch.cat(passes, 2) if both_ways else passes[0]
    return x.transpose(0, 1) if batch_first else x, *(_stacked(parts) for parts in zip(*lasts, strict=True))


def _pass(cell: Any, x: Any, state: list[Any], weights: list[Any], has_biases: bool, backwards: bool) -> Any:
    biases, projection = (weights[2:4], weights[4:]) if has_biases else ([None, None], weights[2:])
    given, outputs = functional.linear(x, weights[0], biases[0]), {}
    for step in sorted(range(len(x)), reverse=backwards):
        # A bias is quantized in units of its layer's input, so steps cannot share one.
        recalled = functional.linear(state[0], weights[1], None if biases[1] is None else biases[1].clone())
        state = cell(given[step], recalled, *state)
        if projection:
            state[0] = functional.linear(state[0], projection[0])
        outputs[step] = state[0]
    return _stacked([outputs[step] for step in range(len(x))]), state


def _stacked(parts: Any) -> Any:
    return torch.cat([part.unsqueeze(0) for part in parts])


applies, apply = editing.each_node(_matches, results.by(_unrolled))
