"""Einsum<equation = "bqc,bchw->bqhw">(a, b)  ->  Reshape(MatMul(a, Reshape(b))), with transposes as needed"""

import math
import string
from typing import Any

from hexforge_toolchain.rewrites.onnx.replacement import Replacement, each_node

REASON = "The QNN provider takes only a few equations."


def _wanted(node: Any) -> bool:
    return node.op_type == "Einsum" and len(node.input) <= 2


def _build(op: Replacement) -> str | None:
    terms, output = _terms(op.argument("equation"), [len(op.values.shape(name)) for name in op.node.input])
    pairs = {
        pair
        for term, name in zip(terms, op.node.input, strict=True)
        for pair in zip(term, op.values.shape(name), strict=True)
    }
    sizes = dict(pairs)
    # A diagonal, or an axis that is broadcast.
    if len(pairs) > len(sizes) or any(len(set(term)) < len(term) for term in terms):
        return None

    def arranged(x: str, term: str, *groups: str) -> str:
        """With one axis for each group of letters, and summed over the other letters."""
        kept = "".join(groups)
        if summed := [axis for axis, letter in enumerate(term) if letter not in kept]:
            x, term = op("ReduceSum", x, axes=summed, keepdims=0), _among(term, kept)
        x = op.transpose(x, [term.index(letter) for letter in kept])
        return op.reshape(x, [math.prod(sizes[letter] for letter in group) for group in groups])

    if len(terms) == 1:
        return arranged(op.x, terms[0], *output)
    left, right = terms
    batch = _among(_among(output, left), right)
    rows, columns = (_without(_among(output, term), batch) for term in terms)
    inner = _without(_among(left, right), batch)
    batches = [batch] if batch else []
    a = arranged(op.x, left, *batches, rows, inner)
    b = arranged(op.node.input[1], right, *batches, inner, columns)
    product = op.reshape(op("MatMul", a, b), [sizes[letter] for letter in batch + rows + columns])
    return arranged(product, batch + rows + columns, *output)


def _terms(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The letters of each input and of the output, with digits for the axes of an ellipsis."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    written = inputs.split(",")
    spans = [rank - len(term.replace("...", "")) for term, rank in zip(written, ranks, strict=True)]
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    ellipsis = string.digits[: max(spans)]
    terms = [term.replace("...", ellipsis[len(ellipsis) - span :]) for term, span in zip(written, spans, strict=True)]
    return terms, output.replace("...", ellipsis)


def _among(term: str, letters: str) -> str:
    return "".join(letter for letter in term if letter in letters)


def _without(term: str, letters: str) -> str:
    return "".join(letter for letter in term if letter not in letters)


applies, apply = each_node(_wanted, _build)
