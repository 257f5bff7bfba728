"""ONNX's node tests, from its installed package: one seeded case for each operator.

A case counts if it is one node that takes a float32 tensor, and ONNX Runtime gives its expected outputs on the CPU. If
ONNX Runtime lacks the case's opset, ONNX's converter lowers it. How it fares on the NPU plays no part.

Each model has a `.fresh.npz` beside it, with its inputs as `in_<n>` and its expected outputs as `out_<n>`.
"""

import contextlib
import random
import warnings

import numpy as np
import onnx
import onnxruntime

_OLDEST_OPSET = 13
_FATAL = 4


def save(folder, count, seed):
    """The paths of `count` models, or of all if that is None."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = sorted(collect_testcases(None), key=lambda case: case.name)
    random.Random(seed).shuffle(cases)
    saved = {}
    for case in filter(_is_plain, cases):
        operator = case.model.graph.node[0].op_type
        if len(saved) != count and operator not in saved and (path := _save_case(folder, case)):
            saved[operator] = path
    return list(saved.values())


def _is_plain(case):
    inputs, outputs = case.data_sets[0]
    numeric = all(
        isinstance(a, np.ndarray) and a.dtype.kind in "biuf" and a.dtype.isbuiltin == 1 for a in [*inputs, *outputs]
    )
    return numeric and len(case.model.graph.node) == 1 and any(array.dtype == np.float32 for array in inputs)


def _save_case(folder, case):
    """int64 inputs after the first, such as axes and shapes, become constants, as they are in an exported model."""
    model, (inputs, outputs) = onnx.load_from_string(case.model.SerializeToString()), case.data_sets[0]
    feed = {value.name: array for value, array in zip(model.graph.input, inputs, strict=True)}
    for value in model.graph.input[1:]:
        if feed[value.name].dtype == np.int64:
            model.graph.initializer.append(onnx.numpy_helper.from_array(feed.pop(value.name), value.name))
            model.graph.input.remove(value)
    if not (model := _runnable(model, feed, outputs)):
        return None
    path = folder / f"{case.name.removeprefix('test_')}.onnx"
    onnx.save(model, path)
    arrays = {f"in_{n}": array for n, array in enumerate(feed.values())}
    np.savez(path.with_suffix(".fresh.npz"), **arrays, **{f"out_{n}": array for n, array in enumerate(outputs)})
    return path


def _runnable(model, feed, outputs):
    """The model at the newest opset at which ONNX Runtime gives these outputs, if there is one."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _FATAL
    own = model.opset_import[0].version
    for opset in own, *range(own - 1, _OLDEST_OPSET - 1, -1):
        with contextlib.suppress(Exception):
            lowered = model if opset == own else onnx.version_converter.convert_version(model, opset)
            found = onnxruntime.InferenceSession(lowered.SerializeToString(), options).run(None, feed)
            for array, expected in zip(found, outputs, strict=True):
                np.testing.assert_allclose(array, expected, rtol=1e-3, atol=1e-5, strict=True)
            return lowered
    return None
