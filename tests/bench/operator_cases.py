"""Seeded samples of ExecuTorch's and ONNX's operator suites, taken from their installed packages.

Each case is saved as a model, with a `.fresh.npz` beside it: inputs that the model file does not hold, as `in_<n>`, and
the float model's outputs for them, as `out_<n>`.
"""

import importlib
import inspect
import pkgutil
import random
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from torch.utils import _pytree as pytree


def save_fresh(model, inputs, outputs):
    arrays = {f"in_{n}": array for n, array in enumerate(inputs)} | {
        f"out_{n}": array for n, array in enumerate(outputs)
    }
    np.savez(model.with_suffix(".fresh.npz"), **arrays)


def _executorch_tests():
    from executorch.backends.test.suite import operators

    for found in pkgutil.iter_modules(operators.__path__):
        module = importlib.import_module(f"{operators.__name__}.{found.name}")
        for name, test in sorted(vars(module).items()):
            if name.startswith("test_") and inspect.isfunction(test):
                yield name.removeprefix("test_"), test


def _models_of(test, seed):
    """What the test would lower: pairs of a module and its inputs."""
    torch.manual_seed(seed)
    pairs = []
    runner = SimpleNamespace(
        _flow=SimpleNamespace(quantize=False),
        lower_and_run_model=lambda model, inputs, **_: pairs.append((model, inputs)),
    )
    test(runner, *[torch.float32] * ("dtype" in inspect.signature(test).parameters))
    return pairs


def save_executorch(folder, count, seed):
    generator = random.Random(seed)
    tests = list(_executorch_tests())
    generator.shuffle(tests)
    saved = []
    for name, test in tests:
        if len(saved) == count:
            break
        try:
            pairs = _models_of(test, 0)
            index = generator.randrange(len(pairs))
            (model, example), (_, fresh) = pairs[index], _models_of(test, 1)[index]
            path = folder / f"{name}_{index}.pt2"
            torch.export.save(torch.export.export(model.eval(), tuple(example)), path)
            inputs = [leaf.numpy().copy() for leaf in pytree.tree_leaves(fresh) if isinstance(leaf, torch.Tensor)]
            with torch.no_grad():
                save_fresh(path, inputs, [leaf.numpy() for leaf in pytree.tree_leaves(model(*fresh))])
        except Exception as error:
            print(f"{name} cannot be exported: {str(error)[:80]!r}")
        else:
            saved.append(path)
    return saved


def save_onnx(folder, count, seed):
    """One for each operator. Integer inputs after the first, such as axes and shapes, become constants."""
    from onnx.backend.test.case.node import collect_testcases

    cases = sorted(collect_testcases(None), key=lambda case: case.name)
    random.Random(seed).shuffle(cases)
    by_operator = {}
    for case in cases:
        inputs, outputs = case.data_sets[0]
        plain = all(
            isinstance(a, np.ndarray) and a.dtype.kind in "biuf" and a.dtype.isbuiltin == 1 for a in [*inputs, *outputs]
        )
        if plain and inputs and len(case.model.graph.node) == 1:
            by_operator.setdefault(case.model.graph.node[0].op_type, case)
    saved = []
    for case in list(by_operator.values())[:count]:
        graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
        varying = inputs[:1]
        for value, array in list(zip(graph.input, inputs, strict=True))[1:]:
            if array.dtype == np.int64:
                graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
                graph.input.remove(value)
            else:
                varying.append(array)
        saved.append(folder / f"{case.name.removeprefix('test_')}.onnx")
        onnx.save(case.model, saved[-1])
        save_fresh(saved[-1], varying, outputs)
    return saved
