"""Each ONNX rewrite against the untouched model: in float on the CPU, and on the emulator with and without it."""

import math
from dataclasses import dataclass, field

import numpy as np
import onnx
import pytest
from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.messages import Graph, Options
from hexforge_toolchain.rewrites.driver import Context
from hexforge_toolchain.rewrites.onnx import BEFORE_FOLDING, REWRITES, functions
from hexforge_toolchain.step import Step

from tests.support import onnx_models
from tests.workers.toolchains.workbench import graph, tensor

ROWS, IMAGE, VOLUME = (2, 4, 8), (1, 4, 8, 8), (1, 2, 4, 4, 4)
SIX = [2, 2, 2, 2, 4, 4]


@dataclass
class Case:
    """A model from `x` to `y`. Of its constants, a tuple is the shape of random ones and a list holds values."""

    shape: tuple
    body: str
    constants: dict = field(default_factory=dict)
    opset: int = 19
    functions: str = ""

    def saved(self, folder):
        constants = {name: np.float32(v) if isinstance(v, float) else v for name, v in self.constants.items()}
        signature = f"(float{list(self.shape)} x) => (float[] y)"
        path = onnx_models.save(folder / "m.onnx", signature, self.body, constants, self.opset)
        model = onnx.load(path)
        if self.functions:
            model.functions.append(onnx.parser.parse_function(self.functions))
            model.opset_import.add(domain="local", version=1)
        onnx.save(model, path)
        np.savez(folder / "s.npz", x=np.random.default_rng(0).standard_normal((4, *self.shape), np.float32))
        return graph(path, [tensor("x", *self.shape)], folder / "s.npz")


def nearest(coordinates, rounding, *size):
    attributes = f'coordinate_transformation_mode = "{coordinates}", nearest_mode = "{rounding}"'
    return Case(IMAGE, f"y = Resize<{attributes}>(x, , , sizes)", {"sizes": [1, 4, *size]})


def scaled(attributes, shape, *scales):
    return Case(shape, f"y = Resize<{attributes}>(x, , scales)", {"scales": np.float32(scales)})


def pool(operator, attributes, shape=IMAGE):
    return Case(shape, f"y = {operator}<{attributes}>(x)")


def padded(mode, shape, *pads):
    return Case(shape, f'y = Pad<mode = "{mode}">(x, pads)', {"pads": list(pads)})


def einsum(equation, shape, other):
    return Case(shape, f'y = Einsum<equation = "{equation}">(x, w)', {"w": other})


def on_six_axes(body, **constants):
    """From `a` to `b`."""
    return Case(IMAGE, f"a = Reshape(x, six) {body} y = Flatten(b)", {"six": SIX, **constants})


# The shape comes from the input's, as in a model that was exported with dynamic axes.
WINDOWS = Case(
    IMAGE,
    """whole = Shape<start = 3>(x) half = Div(whole, two) six = Concat<axis = 0>(two, two, two, two, half, half)
    a = Reshape(x, six) b = Transpose<perm = [0, 2, 4, 1, 3, 5]>(a) c = Shape<start = 5>(b)
    rows = Concat<axis = 0>(any, c) y = Reshape(b, rows)""",
    {"two": [2], "any": [-1]},
)
CALL = Case(
    ROWS,
    "a = local.Squash(x) y = local.Squash(a)",
    functions='<domain: "local", opset_import: ["": 19]> Squash (p) => (q) { r = Neg(p) q = Tanh(r) }',
)
GROUP_NORM_18 = Case(IMAGE, "y = GroupNormalization<num_groups = 2>(x, w, b)", {"w": (2,), "b": (2,)}, 18)
STRIDED = "kernel_shape = [3, 3], strides = [2, 2]"
TWO_ROWS = {"two": np.int64(2), "last": np.int64(-1)}
ROOT_MEAN_SQUARE = "b = Pow(a, two) c = ReduceMean(b, axes) d = Add(c, tiny) root = Sqrt(d)"
RMS = {"large": 500.0, "one": 1.0, "two": 2.0, "axes": [-1], "tiny": 1e-6}
UNIT = "a = Sin(x) b = Mul(a, most)"

# The vendor's toolchain alone fails on each of these, gets it wrong, or leaves some of it on the CPU.
FAULTS = {
    "constants": [
        Case(ROWS, "a = Size(x) b = CastLike(a, x) c = Sqrt(b) y = Mul(x, c)"),
        Case((4, 4), "a = EyeLike<k = 1>(x) y = Add(x, a)"),
    ],
    "sequences": [Case(ROWS, "s = SplitToSequence<axis = 1>(x, two) a = SequenceAt(s, last) y = Relu(a)", TWO_ROWS)],
    "float64": [
        Case(
            ROWS,
            "a = Cast<to = 11>(x) b = Mul(a, k) c = ReduceL1(b) y = Cast<to = 1>(c)",
            {"k": np.array(1.5)},
        ),
    ],
    "group_norm": [
        GROUP_NORM_18,
        Case(IMAGE, "y = GroupNormalization<num_groups = 2>(x, w, b)", {"w": (4,), "b": (4,)}, 21),
    ],
    "layer_norm": [
        Case(ROWS, "y = LayerNormalization<axis = 1>(x, w, b)", {"w": (4, 8), "b": (8,)}),
        Case(ROWS, "y, mean = LayerNormalization(x, w)", {"w": (8,)}),
    ],
    "rotary_positions": [
        Case((1, 2, 3, 8), "y = RotaryEmbedding(x, c, s, at)", {"c": (9, 4), "s": (9, 4), "at": [[1, 7, 2]]}, 23),
    ],
    "padding": [padded("edge", IMAGE, 0, 0, 1, 2, 0, 0, 2, 1), padded("wrap", ROWS, 0, 0, 3, 0, 1, 0)],
    "pooling": [
        pool("AveragePool", f"{STRIDED}, ceil_mode = 1"),
        pool("MaxPool", "kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1]"),
        pool("MaxPool", "kernel_shape = [2, 2, 2], dilations = [2, 1, 2], pads = [0, 1, 1, 1, 0, 0]", VOLUME),
    ],
    "resizing": [
        nearest("asymmetric", "round_prefer_ceil", 16, 16),
        nearest("half_pixel", "round_prefer_floor", 4, 4),
        scaled('mode = "linear"', IMAGE, 1, 1, 1.3, 1.7),
        scaled('mode = "linear"', VOLUME, 1, 1, 2, 2, 2),
    ],
    "einsum": [einsum("bqc,bchw->bqhw", ROWS, (2, 8, 3, 5))],
    "functions": [
        Case(ROWS, "a = Softsign(x) b = Celu<alpha = 2.0>(a) c = Sinh(b) d = Cosh(c) y = Add(c, d)"),
        Case(ROWS, f"{UNIT} c = Asin(b) d = Acos(b) e = Exp(d) f = Acosh(e) y = Add(c, f)", {"most": 0.9}),
    ],
    "reductions": [
        Case(ROWS, "a = ReduceL1(x, rows) b = ReduceSumSquare(x, rows) y = Add(a, b)", {"rows": [1]}),
        Case(ROWS, "y = ReduceProd<keepdims = 0>(x, axes)", {"axes": [0, -2]}),
    ],
    "erf": [Case(ROWS, "a = Mul(x, k) y = Erf(a)", {"k": 2.0})],
    "integer_powers": [Case(ROWS, "y = Pow(x, two)", {"two": np.int64(2)})],
    "gemm_factors": [Case((4, 8), "y = Gemm<alpha = 0.5, beta = 2.0, transB = 1>(x, w, b)", {"w": (3, 8), "b": (3,)})],
    "variable_clip": [Case(ROWS, "low = ReduceMean<keepdims = 0>(x) y = Clip(x, low, high)", {"high": 1.0})],
    "high_rank": [
        WINDOWS,
        Case(VOLUME, "a = Cos(x) y = Tanh(a)"),
        on_six_axes("c = Mul(a, w) b = ReduceSum(c, axes)", w=(2, 1, 1, 4), axes=[2]),
    ],
    "rms_norm": [Case(ROWS, f"a = Mul(x, large) {ROOT_MEAN_SQUARE} y = Div(a, root)", RMS)],
    "triangles": [Case(ROWS, "y = Trilu<upper = 0>(x, k)", {"k": np.int64(1)})],
}
MORE_FORMS = {
    "local_functions": [CALL],
    "sequences": [
        Case(ROWS, "s = SplitToSequence<keepdims = 0, axis = 2>(x) y = SequenceAt(s, two)", TWO_ROWS),
        Case(ROWS, "s = SplitToSequence<axis = 2>(x, sizes) y = SequenceAt(s, last)", {"sizes": [5, 3], **TWO_ROWS}),
    ],
    "padding": [
        padded("reflect", VOLUME, 0, 0, 1, 2, 3, 0, 0, 3, 0, 1),
        Case(ROWS, 'y = Pad<mode = "edge", pads = [0, 0, 2, 0, 0, 1]>(x)', opset=9),
        Case(ROWS, 'y = Pad<mode = "edge">(x, pads, , axes)', {"pads": [1, 2], "axes": [-1]}),
    ],
    "pooling": [
        pool("AveragePool", f"{STRIDED}, ceil_mode = 1, pads = [1, 1, 1, 1], count_include_pad = 1"),
        pool("AveragePool", f"{STRIDED}, ceil_mode = 1, pads = [1, 1, 1, 1]"),
        pool("AveragePool", "kernel_shape = [2, 2], pads = [0, 0, 1, 1]"),
        pool("AveragePool", "kernel_shape = [3], dilations = [2]", ROWS),
    ],
    "resizing": [
        nearest("align_corners", "round_prefer_floor", 15, 12),
        nearest("pytorch_half_pixel", "floor", 1, 11),
        scaled('mode = "linear", antialias = 1', IMAGE, 1, 1, 0.4, 0.5),
        scaled('mode = "cubic", axes = [3, 2]', IMAGE, 1.3, 1.7),
        scaled('mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"', IMAGE, 1, 1, 1.3, 2),
        Case(IMAGE, 'y = Resize<mode = "linear">(x, scales)', {"scales": np.float32([1, 1, 2, 2])}, 10),
        Case(IMAGE, 'y = Resize<nearest_mode = "ceil">(x, no, no, to)', {"no": np.float32([]), "to": [1, 4, 9, 9]}, 11),
    ],
    "einsum": [
        einsum("bqhd,bkhd->bhqk", IMAGE, (1, 3, 8, 8)),
        einsum("...d, ed", ROWS, (5, 8)),
        einsum("i,j->ji", (4,), (5,)),
        einsum("abc,cd->d", ROWS, (8, 3)),
        Case(ROWS, 'y = Einsum<equation = "ijk->kj">(x)'),
    ],
    "functions": [Case(ROWS, "y = Celu(x)")],
    "rms_norm": [Case(ROWS, f"a = Cast<to = 1>(x) {ROOT_MEAN_SQUARE} r = Div(one, root) y = Mul(x, r)", RMS)],
    "reductions": [
        Case(ROWS, "a = Abs(x) y = ReduceLogSum<axes = [1, 2], keepdims = 0>(a)", opset=11),
        Case(ROWS, "y = ReduceL1(x)"),
        Case((16, 2), "a = Relu(x) y = LpNormalization<p = 1>(a)"),
        Case(IMAGE, "y = GlobalLpPool(x)"),
    ],
    "high_rank": [
        on_six_axes("b = Transpose(a)"),
        on_six_axes("c = Softmax<axis = 3>(a) b = Concat<axis = -2>(c, a)"),
        on_six_axes("c, d = Split<axis = 4>(a, sizes) b = Sub(c, d)", sizes=[3, 1]),
        on_six_axes("b = Slice(a, starts, ends, axes, steps)", starts=[1, -1], ends=[4, 0], axes=[4, 5], steps=[2, -1]),
        on_six_axes("c = Gather<axis = 1>(a, at) b = Expand(c, six)", at=[1]),
        on_six_axes("b = MatMul(a, w)", w=(2, 1, 4, 3)),
    ],
}
GELU = {"root": math.sqrt(2), "one": 1.0, "half": 0.5}
LEFT_ALONE = {
    "a GELU": Case(ROWS, "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)", GELU),
    "a usual pool": pool("MaxPool", f"{STRIDED}, pads = [1, 1, 1, 1]"),
    "windows that fit": pool("AveragePool", "kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1"),
    "a usual resize": nearest("half_pixel", "round_prefer_floor", 16, 16),
    "a mean that is read": Case(ROWS, "a, mean = LayerNormalization(x, w) y = Add(a, mean)", {"w": (8,)}),
    "a norm along another axis": Case(ROWS, f"a = Neg(x) {ROOT_MEAN_SQUARE} y = Div(a, root)", RMS | {"axes": [1]}),
    "another tensor's norm": Case(ROWS, f"a = Exp(x) {ROOT_MEAN_SQUARE} y = Div(x, root)", RMS),
    "a diagonal": Case((4, 4), 'y = Einsum<equation = "ii->i">(x)'),
    "a shape that data decides": Case(ROWS, "a = NonZero(x) b = Cast<to = 1>(a) y = Softsign(b)"),
    "doubles of integers": Case(ROWS, "a = Cast<to = 7>(x) b = Cast<to = 11>(a) c = Neg(b) y = Cast<to = 1>(c)"),
}


def each(*tables):
    cases = [(name, case) for table in tables for name, listed in table.items() for case in listed]
    return pytest.mark.parametrize(("name", "case"), cases)


def rewritten(case, folder):
    """The names of the rewrites that fire, once it is shown that the outputs are still the same."""
    described = Graph.from_json(case.saved(folder), folder)
    model, step = Model(described), Step(folder, print)
    for rewrites in BEFORE_FOLDING, REWRITES:
        rewrites.apply(model, Context("forward", Options.from_json({}, graphs=1), step))
    sample = [np.load(described.samples)["x"][0]]
    np.testing.assert_allclose(model.run(sample)[0], Model(described).run(sample)[0], 1e-5, 2e-6, strict=True)
    return [repair["name"] for repair in step.repairs]


@each(FAULTS, MORE_FORMS)
def test_a_rewrite_is_exact_in_float(tmp_path, name, case):
    assert name in rewritten(case, tmp_path)


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_what_needs_no_rewrite_or_fits_none_stays(tmp_path, name):
    assert rewritten(LEFT_ALONE[name], tmp_path) == []


@pytest.mark.parametrize("form", [lambda op, x: 1 / 0, lambda op, x: op("Flatten", x), lambda op, x: op("Not", x)])
def test_a_replacement_that_raises_or_gives_another_tensor_is_skipped(tmp_path, monkeypatch, form):
    monkeypatch.setitem(functions._FORMS, "Softsign", form)
    assert rewritten(Case(ROWS, "a = Softsign(x) y = Erf(a)"), tmp_path) == ["erf"]


def test_a_node_that_only_a_subgraph_reads_is_kept(tmp_path):
    branches = "then_branch = t () => (float[] p) { p = Neg(a) }, else_branch = e () => (float[] q) { q = Abs(a) }"
    body = f"a = Softsign(x) top = ReduceMax<keepdims = 0>(x) on = Cast<to = 9>(top) y = If<{branches}>(on)"
    assert rewritten(Case(ROWS, body), tmp_path) == ["functions"]


def is_right_on_the_npu(bench, done, model):
    try:
        return not done.report["fallbacks"] and bench.sqnr(done, model) > 40
    except Exception:
        return False


@each(FAULTS)
def test_a_model_is_right_and_wholly_on_the_npu_only_with_its_rewrite(bench, tmp_path, name, case):
    model = case.saved(tmp_path)
    done = bench.compile(model)
    assert (name in done.repairs, done.report["fallbacks"]) == (True, [])
    assert bench.sqnr(done, model) > 40
    assert not is_right_on_the_npu(bench, bench.compile(model, noRepair=True), model)


def wholly_quantized(bench, model, layers=()):
    done = bench.build(model, "16a8w", layers)
    assert done.report["fallbacks"] == []
    assert bench.sqnr(done, model) > 30
    return done


@pytest.mark.parametrize(("name", "case"), [("local_functions", CALL), ("group_norm", GROUP_NORM_18)])
def test_what_the_opset_converter_fails_on_is_quantized(bench, tmp_path, name, case):
    model = case.saved(tmp_path)
    assert name in wholly_quantized(bench, model).repairs
    assert "failure" in bench.run(quantize={"graph": model, "precision": "16a8w", "noRepair": True}).result


def test_onnx_runtimes_own_norm_is_quantized_below_opset_21(bench, tmp_path):
    body = "a = Tanh(x) b = SimplifiedLayerNormalization<axis = -1, epsilon = 1e-5>(a, w) y = Tanh(b)"
    wholly_quantized(bench, Case(ROWS, body, {"w": (8,)}, 17).saved(tmp_path))


def test_a_layers_precision_may_name_the_operator_that_was_rewritten(bench, tmp_path):
    model = FAULTS["einsum"][0].saved(tmp_path)
    quantized = bench.quantize(model, "8a8w", [{"operator": "Einsum", "precision": "fp16"}]).succeeded()
    assert "QuantizeLinear" not in {node.op_type for node in onnx.load(quantized.folder / "quantized.onnx").graph.node}
