"""RNN(x, w, r)  ->  h = Tanh(x[t] @ w + h @ r) for each step t, and likewise GRU and LSTM"""

from typing import Any

import numpy as np

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import bodies
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN has no RNN, and takes a GRU or an LSTM only in float and in its plainest form."
_ACTIVATIONS = {"RNN": [b"Tanh"], "GRU": [b"Sigmoid", b"Tanh"], "LSTM": [b"Sigmoid", b"Tanh", b"Tanh"]}
# The others have parameters.
_PLAIN = (b"Sigmoid", b"Tanh", b"Relu")


def applies(model: Model, context: Context) -> bool:
    # At 8 bits each step would add an error that the operator on the CPU does not.
    return not context.settings.precision.startswith("8a") and has(model, _wanted)


def apply(model: Model, context: Context) -> list[Any]:
    in_float = context.settings.precision == "fp16"
    return replace(model, _wanted, lambda op: None if in_float and _is_taken(op.node) else _build(op))


def _wanted(node: Any) -> bool:
    return node.op_type in _ACTIVATIONS


def _is_taken(node: Any) -> bool:
    """By QNN."""
    usual = _ACTIVATIONS[node.op_type]
    return (
        node.op_type != "RNN"
        and not any(node.input[4:5])
        and nodes.attribute(node, "activations", usual) in (usual, usual * 2)
    )


def _build(op: Replacement) -> list[str] | None:
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[
        op.argument("direction", "forward")
    ]
    activations = op.argument("activations", _ACTIVATIONS[op.node.op_type] * 2)
    if any(map(op.argument, ("layout", "clip", "input_forget"))) or not set(activations) <= set(_PLAIN):
        return None
    each = len(_ACTIVATIONS[op.node.op_type])
    runs = []
    for index, backward in enumerate(backwards):
        cell = _Cell(op, index, [name.decode() for name in activations[index * each : (index + 1) * each]])
        if not (run := _run(op, cell, backward)):
            return None
        runs.append(run)
    steps, *states = zip(*runs, strict=True)
    return [op.stack(steps, 1), *(op.stack(state, 0) for state in states)]


class _Cell:
    """One direction's weights, and its step."""

    def __init__(self, op: Replacement, index: int, activations: list[str]) -> None:
        self._op, self._activations = op, activations
        given = [*op.node.input, *[""] * (8 - len(op.node.input))]
        self.lengths = given.pop(4)
        w, r, biases, hidden, cell, self._peepholes = (name and op.item(name, 0, index) for name in given[1:])
        (steps, batch, inputs), (width, self._size) = op.values.shape(op.x), op.values.shape(r)
        zeros = op.constant(np.zeros((batch, self._size), op.values.dtype(op.x)))
        self.first = [hidden or zeros, cell or zeros][: 2 if op.node.op_type == "LSTM" else 1]
        biases = op.reshape(biases or op.constant(np.zeros(2 * width, op.values.dtype(op.x))), [2, width])
        self._r, self._bias = r, op.item(biases, 0, 1)
        product = op("Gemm", op.reshape(op.x, [steps * batch, inputs]), w, op.item(biases, 0, 0), transB=1)
        self.inputs = op.reshape(product, [steps, batch, width])

    def step(self, x: str, state: list[str]) -> list[str]:
        op = self._op
        if op.node.op_type == "GRU":
            return [self._gru(x, *state)]
        gates = op("Add", x, op("Gemm", state[0], self._r, self._bias, transB=1))
        return self._lstm(gates, state[1]) if op.node.op_type == "LSTM" else [op(self._activations[0], gates)]

    def _part(self, x: str, start: int, count: int = 1, axis: int = -1) -> str:
        return self._op("Slice", x, starts=[start * self._size], ends=[(start + count) * self._size], axes=[axis])

    def _gru(self, x: str, hidden: str) -> str:
        op, part, (gate, squash) = self._op, self._part, self._activations

        def recurrent(state: str, start: int, count: int) -> str:
            return op("Gemm", state, part(self._r, start, count, 0), part(self._bias, start, count), transB=1)

        gates = op(gate, op("Add", part(x, 0, 2), recurrent(hidden, 0, 2)))
        update, reset = part(gates, 0), part(gates, 1)
        if op.argument("linear_before_reset"):
            recalled = op("Mul", reset, recurrent(hidden, 2, 1))
        else:
            recalled = recurrent(op("Mul", reset, hidden), 2, 1)
        new = op(squash, op("Add", part(x, 2), recalled))
        return op("Add", new, op("Mul", update, op("Sub", hidden, new)))

    def _lstm(self, gates: str, cell: str) -> list[str]:
        op, part, (gate, squash_in, squash_out) = self._op, self._part, self._activations

        def opened(index: int, seen: str) -> str:
            own = part(gates, index)
            return op(gate, op("Add", own, op("Mul", seen, part(self._peepholes, index))) if self._peepholes else own)

        cell = op("Add", op("Mul", opened(2, cell), cell), op("Mul", opened(0, cell), op(squash_in, part(gates, 3))))
        return [op("Mul", opened(1, cell), op(squash_out, cell)), cell]


def _run(op: Replacement, cell: _Cell, backward: bool) -> list[str] | None:
    """The output of every step, and the last state."""
    order = range(op.values.shape(op.x)[0])
    lengths = cell.lengths and op.reshape(cell.lengths, [-1, 1])
    state, outputs = cell.first, {}
    for at in reversed(order) if backward else order:
        if len(op.nodes) > bodies.MOST_NODES:
            return None
        new = cell.step(op.item(cell.inputs, 0, at), state)
        outputs[at] = new[0]
        if lengths:
            within = op("Greater", lengths, np.array(at, np.int32))
            outputs[at] = op("Where", within, new[0], 0.0)
            new = [op("Where", within, *pair) for pair in zip(new, state, strict=True)]
        state = new
    if lengths:
        state = [op("Where", op("Greater", lengths, np.array(0, np.int32)), each, 0.0) for each in state]
    return [op.stack([outputs[at] for at in order], 0), *state]
