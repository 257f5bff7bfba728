"""einsum("ibnd,jbnd->bnij", q, k)  ->  permutes and one matmul of three axes, as in XLNet and Mamba-2"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.fx import editing, high_rank

REASON = "PyTorch gives each tensor of an einsum an axis for every letter, and the NPU fails on five or lacks six."
_MOST_LETTERS = 4


def _letters(term: str, rank: int) -> list[str]:
    """The axes of an ellipsis are numbered from the last, as they broadcast."""
    before, _, after = term.partition("...")
    return [*before, *map(str, range(rank - len(before) - len(after), 0, -1)), *after]


def _equation(node: Any) -> tuple[list[list[str]], list[str]]:
    given, arrow, wanted = node.args[0].replace(" ", "").partition("->")
    terms = [_letters(term, len(nodes.shape(x))) for term, x in zip(given.split(","), node.args[1], strict=True)]
    if not arrow:
        wanted = "..." + "".join(sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1))
    return terms, _letters(wanted, len(nodes.shape(node)))


def _matches(node: Any, _context: Context) -> bool:
    if node.target is not torch.ops.aten.einsum.default or not nodes.dtype(node).is_floating_point:
        return False
    terms, wanted = _equation(node)
    if any(len(set(term)) < len(term) for term in terms) or any(0 in nodes.shape(x) for x in node.args[1]):
        return False
    only_moves = len(terms) == 1 and len(wanted) == len(terms[0])
    if only_moves:
        # Its result shares its input's memory.
        return {node, *node.args[1]}.isdisjoint(nodes.written(node.graph))
    return len(terms) > 1 and len({letter for term in terms for letter in term}) > _MOST_LETTERS


def _by_matmul(node: Any, _text: str, tensors: list[Any], *_: Any) -> Any:
    terms, wanted = _equation(node)
    # An axis of size 1 is as good as missing, also where it is broadcast.
    present = [{a: n for a, n in zip(t, x.shape, strict=True) if n != 1} for t, x in zip(terms, tensors, strict=True)]
    sizes = {letter: size for term in present for letter, size in term.items()}

    def grouped(x: Any, letters: Sequence[str], *groups: Sequence[str]) -> Any:
        """With an axis for each group, and summed over the letters that are in none."""
        summed = [letter for letter in letters if not any(letter in group for group in groups)]
        order = [letters.index(letter) for group in (*groups, summed) for letter in group]
        x = high_rank.permuted(x, tuple(sizes[letter] for letter in letters), order)
        shape = [math.prod(sizes[letter] for letter in group) for group in groups]
        return x.reshape(*shape, -1).sum(-1) if summed else x.reshape(shape)

    result, has = tensors[0], list(present[0])
    for index, other in enumerate(tensors[1:], 1):
        its, needed = list(present[index]), set(wanted).union(*present[index + 1 :])
        batch = [letter for letter in has if letter in its and letter in needed]
        inner = [letter for letter in has if letter in its and letter not in needed]
        rows = [letter for letter in has if letter not in its and letter in needed]
        columns = [letter for letter in its if letter not in has and letter in needed]
        left, right = grouped(result, has, batch, rows, inner), grouped(other, its, batch, inner, columns)
        result, has = left @ right if inner else left * right, [*batch, *rows, *columns]
    order = [has.index(letter) for letter in wanted if letter in has]
    return high_rank.permuted(result, tuple(sizes[letter] for letter in has), order).reshape(nodes.shape(node))


applies, apply = editing.each_node(_matches, editing.by(_by_matmul))
