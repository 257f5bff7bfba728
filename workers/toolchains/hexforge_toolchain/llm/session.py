"""Feeds tokens to a static decoder's graphs, and keeps their key-value cache, as qnn_llama_runner does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hexforge_toolchain.samples import Array

# What a mask holds for a position that is (hidden, seen). A quantized one spans -255 to 0.
_MASK_VALUES = {"float32": (-255, 0), "uint16": (0, 65535)}


@dataclass(frozen=True)
class Graph:
    """Takes tokens, one or two masks, positions, keys and values. Gives logits, and the new keys and values."""

    run: Callable[[list[Array]], Sequence[Array]]
    # How many tokens it reads at once.
    width: int


@dataclass(frozen=True)
class Shape:
    layers: int
    heads: int
    head_dim: int
    context_len: int
    # Set if some layers see only this many of the last tokens.
    window: int | None
    cache_dtype: str
    mask_dtype: str

    @classmethod
    def read(cls, constant: Callable[[str], Any], cache_dtype: str, mask_dtype: str) -> "Shape":
        """`constant` gives the value of one of the model's constant methods, or None."""
        names = ("n_layers", "n_kv_heads", "head_dim", "max_context_len", "sliding_window")
        layers, heads, head_dim, context_len, window = (constant(f"get_{name}") for name in names)
        return cls(layers, heads, head_dim, context_len, window, cache_dtype, mask_dtype)


class Session:
    """One text, from its first token on."""

    def __init__(self, shape: Shape, decode: Graph, prefill: Graph | None = None, logit_scale: float = 1) -> None:
        self.logit_scale = logit_scale
        self._shape = shape
        self._decode = decode
        self._prefill = prefill or decode
        outer = (shape.layers, 1, shape.heads)
        self._keys = np.zeros((*outer, shape.head_dim, shape.context_len), shape.cache_dtype)
        self._values = np.zeros((*outer, shape.context_len, shape.head_dim), shape.cache_dtype)
        self._position = 0

    def restart(self) -> None:
        """Begins another text. The masks hide what the cache holds of the last."""
        self._position = 0

    def read(self, tokens: list[int]) -> Iterator[Array]:
        """Yields the logits that follow each token."""
        while tokens:
            fits = self._position + self._prefill.width <= self._shape.context_len
            graph = self._prefill if fits and len(tokens) > 1 else self._decode
            yield from self._step(graph, tokens[: graph.width])
            tokens = tokens[graph.width :]

    def answer(self, logits: Array, most: int, stops: set[int]) -> Iterator[int]:
        """Yields the likeliest tokens, given the logits that follow the last token read."""
        for count in range(1, most + 1):
            token = int(logits.argmax())
            yield token
            if token in stops or count == most:
                return
            (logits,) = self.read([token])

    def _step(self, graph: Graph, tokens: list[int]) -> Array:
        first, count, layers = self._position, len(tokens), self._shape.layers
        cached = self._shape.context_len - graph.width
        padding = [0] * (graph.width - count)
        inputs = [
            np.array([tokens + padding], np.int32),
            *self._masks(graph.width),
            np.array([[*range(first, first + count), *padding]], np.int32),
            *self._keys[..., :cached],
            *self._values[..., :cached, :],
        ]
        logits, *new = graph.run([np.ascontiguousarray(array) for array in inputs])
        self._keys[..., first : first + count] = np.stack(new[:layers])[..., :count]
        self._values[..., first : first + count, :] = np.stack(new[layers:])[..., :count, :]
        self._position += count
        return logits[0, :count]

    def _masks(self, width: int) -> list[Array]:
        """The columns are the cache's slots, and then the new tokens."""
        slots = np.arange(self._shape.context_len - width)
        new = self._position + np.arange(width)
        columns = np.concatenate([np.where(slots < self._position, slots, 2 * self._shape.context_len), new])
        age = new[:, None] - columns
        hidden, seen = _MASK_VALUES[self._shape.mask_dtype]
        reaches = [self._shape.context_len, *filter(None, [self._shape.window])]
        masks = [np.where((age >= 0) & (age < reach), seen, hidden) for reach in reaches]
        return [mask.astype(self._shape.mask_dtype)[None, None] for mask in masks]
