"""Saves a PyTorch module as a case."""

import json

import numpy as np
import torch
from torch.utils import _pytree as pytree

from tests.bench.coverage.fresh import save_fresh


def save(path, model, example, fresh, calibration=()):
    """A plain export. `example`, `fresh` and each of `calibration` are the arguments of a call."""
    program = torch.export.export(model, tuple(example))
    torch.export.save(program, path)
    path.with_suffix(".operators.json").write_text(json.dumps(_operators(program)))
    if calibration:
        names = [node.name for node in _inputs(program) if isinstance(node.meta["val"], torch.Tensor)]
        columns = zip(*map(_arrays, calibration), strict=True)
        np.savez(path.with_suffix(".calibration.npz"), **dict(zip(names, map(np.stack, columns), strict=True)))
    # Copied first, since the model may write to them.
    inputs = _arrays(fresh)
    with torch.no_grad():
        save_fresh(path, inputs, _arrays(model(*fresh)))
    return path


def _arrays(tree):
    return [leaf.numpy().copy() for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _inputs(program):
    return [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]


def _operators(program):
    """The names of those that an input reaches and that compute something."""
    reached = set(_inputs(program))
    for node in program.graph.nodes:
        if reached.intersection(node.all_input_nodes):
            reached.add(node)
    calls = [node for node in reached if isinstance(node.target, torch._ops.OpOverload) and node.users]
    names = {node.target.overloadpacket.__name__ for node in calls}
    return sorted({name if name.endswith("__") else name.removesuffix("_") for name in names})
