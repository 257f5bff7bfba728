"""Attention(q, k, v, mask)  ->  MatMul(Softmax(MatMul(q, Transpose(k)) + Where(mask, 0, -infinity)), v)

Heads that share their keys are laid end to end, so no key is copied.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import helper

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx.replacement import Replacement, has, replace

REASON = "QNN's attention takes no boolean mask or count of keys, ignores windows, and cannot be quantized."


def applies(model: Model, _context: Context) -> bool:
    return has(model, _wanted)


def apply(model: Model, context: Context) -> list[Any]:
    in_float = context.settings.precision == "fp16"
    return replace(model, _wanted, lambda op: None if in_float and _is_right(op) else _build(op))


def _wanted(node: Any) -> bool:
    return bool(node.op_type == "Attention")


def _is_right(op: Replacement) -> bool:
    """On QNN."""
    _, keys, _, mask, past_keys, _, counts = _inputs(op)
    if counts or max(_window(op)) >= 0:
        return False
    length = sum(op.values.shape(name)[-2] for name in (keys, past_keys) if name)
    return not mask or (op.values.dtype(mask).kind == "f" and op.values.shape(mask)[-1] == length)


def _inputs(op: Replacement) -> list[str]:
    return [*op.node.input, *[""] * (7 - len(op.node.input))]


def _window(op: Replacement) -> tuple[int, int]:
    return op.argument("left_window_size", -1), op.argument("right_window_size", -1)


def _build(op: Replacement) -> list[str] | None:
    q, k, v, mask, past_k, past_v, _ = _inputs(op)
    if mask and op.values.dtype(mask) not in (np.dtype(bool), op.values.dtype(q)):
        return None
    q, k, v = _by_head(op, q, "q_num_heads"), _by_head(op, k, "kv_num_heads"), _by_head(op, v, "kv_num_heads")
    if past_k and not op.values.is_empty(past_k):
        k, v = op("Concat", past_k, k, axis=2), op("Concat", past_v, v, axis=2)
    (batch, heads, rows, size), (_, groups, columns, _) = op.values.shape(q), op.values.shape(k)
    grouped = [batch, groups, heads // groups * rows]
    scaled = op.reshape(op("Mul", q, op.argument("scale", size**-0.5)), [*grouped, size])
    raw = op.reshape(op("MatMul", scaled, op.transpose(k, [0, 1, 3, 2])), [batch, heads, rows, columns])
    capped = op("Mul", op("Tanh", op("Div", raw, cap)), cap) if (cap := op.argument("softcap")) else raw
    masked, weights = _weights(op, capped)
    y = op.reshape(op("MatMul", op.reshape(weights, [*grouped, columns]), v), [batch, heads, rows, -1])
    if len(op.values.shape(op.x)) == 3:
        y = op.reshape(op.transpose(y, [0, 2, 1, 3]), [batch, rows, -1])
    return [y, k, v, (raw, capped, masked, weights)[op.argument("qk_matmul_output_mode", 0)]]


def _by_head(op: Replacement, x: str, heads: str) -> str:
    shape = op.values.shape(x)
    return x if len(shape) == 4 else op.transpose(op.reshape(x, [*shape[:2], op.argument(heads), -1]), [0, 2, 1, 3])


def _weights(op: Replacement, scores: str) -> tuple[str, str]:
    """The masked scores, and their softmax, which is zero for a query that sees no key."""
    mask, (*_, rows, columns) = _inputs(op)[3], op.values.shape(scores)
    conditions = list(_by_position(op, rows, columns))
    adds = bool(mask) and op.values.dtype(mask).kind == "f"
    if mask and (given := op.values.shape(mask)[-1]) < columns:
        mask = op("Gather", mask, np.arange(columns).clip(max=given - 1), axis=-1)
        conditions.append(op.constant(np.arange(columns) < given))
    if adds:
        scores = op("Add", scores, mask)
    elif mask:
        conditions.append(mask)
    if conditions:
        seen = functools.reduce(functools.partial(op, "And"), conditions)
        scores = op("Add", scores, op("Where", seen, 0.0, -math.inf))
    weights = op("Softmax", scores, axis=-1)
    if adds:
        return scores, op("Where", op("IsNaN", weights), 0.0, weights)
    if not conditions or (seen not in op.values.varying and op.values.constant(seen).any(-1).all()):
        return scores, weights
    count = op("ReduceMax", op("Cast", seen, to=helper.np_dtype_to_tensor_dtype(op.values.dtype(op.x))), axes=[-1])
    return scores, op("Where", op("Greater", count, 0.5), weights, 0.0)


def _by_position(op: Replacement, rows: int, columns: int) -> Iterator[str]:
    """What must hold for a query to see a key."""
    *_, past_keys, _, counts = _inputs(op)
    left, right = _window(op)
    right = 0 if op.argument("is_causal") else right
    # The queries follow the past keys, or are the last of those that count.
    ahead = np.arange(columns) - np.arange(rows)[:, None]
    if counts:
        start, ahead = op.reshape(counts, [-1, 1, 1, 1]), ahead + rows
        yield op("Less", np.arange(columns), start)
    else:
        start = op.constant(np.array(op.values.shape(past_keys)[2] if past_keys else 0))
    if right >= 0:
        yield op("Less", ahead - right - 1, start)
    if left >= 0:
        yield op("Greater", ahead + left + 1, start)
