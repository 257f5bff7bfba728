"""Small ONNX models, by the rewrite that each needs."""

import math
from dataclasses import dataclass, field

import numpy as np
import onnx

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
    # How far float32 leaves the untouched model from the true result.
    rounding: float = 2e-6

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


def recurrent(operator, gates, attributes="", directions=1, more="", **constants):
    weights = {"w": (directions, gates * 5, 8), "r": (directions, gates * 5, 5), "b": (directions, gates * 10)}
    return Case(ROWS, f"y = {operator}<hidden_size = 5{attributes}>(x, w, r, b{more})", weights | constants)


def attention(attributes, more="", before="", **constants):
    """Four heads of queries share two of keys."""
    body = f"{before} k = Mul(x, w) y = Attention{attributes}(q, k, x{more})"
    return Case((1, 2, 6, 8), body, {"q": (1, 4, 6, 8), "w": (8,), **constants}, 23)


def scattered(operator, attributes, places, updates):
    body = f"a = Slice(x, zeros, ends) y = {operator}<{attributes}>(x, at, a)"
    return Case((4, 8), body, {"at": np.array(places), "zeros": [0, 0], "ends": updates})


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
GELU = {"root": math.sqrt(2), "one": 1.0, "half": 0.5}
GATE = "b = Div(a, root) c = Erf(b) gate = Add(c, one)"
# Most of a trained network's activations are negative.
LOW_LAYER, LOW = "p = MatMul(x, w) a = Add(p, low)", {"w": (8, 32), "low": np.full(32, -3, np.float32)}
HIDDEN = np.tril(np.ones((6, 6), bool))
TURN = "t (int64 n, bool on, float[2, 4, 8] s) => (bool go, float[2, 4, 8] r) { go = Identity(on) r = Sin(s) }"
STEP = "t (float[4, 8] s, float[4, 8] e) => (float[4, 8] n, float[4, 8] o) { n = Add(s, e) o = Tanh(n) }"
# In whole numbers, so that some are equal.
TIES = "r = Round(x)"

# The vendor's toolchain alone fails on each of these, gets it wrong, or leaves some of it on the CPU.
FAULTS = {
    "control_flow": [Case(ROWS, f"y = Loop<body = {TURN}>(three, yes, x)", {"three": np.int64(3), "yes": np.True_})],
    "attention": [attention("", ", seen", seen=HIDDEN)],
    "recurrence": [recurrent("RNN", 1)],
    "definitions": [Case(ROWS, "y = CenterCropPad(x, to)", {"to": [2, 7, 5]})],
    "copies": [Case(ROWS, "a = Sum(x) b = Mean(a) y = Tanh(b)")],
    "batch_norm": [
        Case(
            ROWS,
            "m = ReduceMean<keepdims = 0>(x, o) v = Exp(m) y = BatchNormalization(x, w, w, m, v)",
            {"w": (4,), "o": [0, 2]},
        )
    ],
    "gathers": [Case(ROWS, "y = GatherND<batch_dims = 1>(x, at)", {"at": [[[3], [-2]], [[0], [1]]]})],
    "scatters": [scattered("ScatterElements", 'axis = 1, reduction = "min"', [[1, 1, 5], [0, -1, 2]], [2, 3])],
    "folded_patches": [Case((2, 4, 9), "y = Col2Im(x, image, block)", {"image": [4, 4], "block": [2, 2]})],
    "extremes": [Case(ROWS, "y = Hardmax<axis = 1>(x)")],
    "one_hot": [
        Case(ROWS, "a = ArgMax(x) b = OneHot(a, two, v) y = Cast<to = 1>(b)", {"two": np.int64(2), "v": [3, 7]}),
    ],
    "running_sums": [Case(ROWS, "y = CumSum<reverse = 1, exclusive = 1>(x, one)", {"one": np.int64(1)})],
    "affine_grids": [Case((2, 2, 3), "y = AffineGrid(x, size)", {"size": [2, 3, 5, 6]}, 20)],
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
    "centered_keys": [
        Case(
            (2, 256, 16),
            "k = Add(x, far) t = Transpose<perm = [0, 2, 1]>(x) q = Abs(t) a = MatMul(q, k) b = Div(a, root)"
            " c = Add(b, m) y = Softmax(c)",
            {"far": 12.0, "root": 16.0, "m": (16,)},
            rounding=1e-3,
        ),
    ],
    "unfused_activation": [
        Case(ROWS, f"{LOW_LAYER} b = Sigmoid(a) y = Mul(a, b)", LOW),
        Case(ROWS, f"{LOW_LAYER} y = Sigmoid(a)", LOW),
    ],
    "triangles": [Case(ROWS, "y = Trilu<upper = 0>(x, k)", {"k": np.int64(1)})],
}
CRASHES = {
    "empty_tensors": [Case(ROWS, "a = Slice(x, one, one) b = ReduceSum(a) y = Add(x, b)", {"one": [1]})],
}
# As FAULTS, at 16a8w.
QUANTIZED_FAULTS = {
    "padding_value": [Case(ROWS, "a = Tanh(x) y = Pad(a, pads, v)", {"pads": [0, 1, 0, 0, 0, 2], "v": 9.0})],
    "channel_prelu": [Case(IMAGE, "y = PRelu(x, w)", {"w": (4, 1, 1)})],
    "gemm_bias": [Case((4, 8), "y = Gemm(x, w, b)", {"w": (8, 3), "b": (4, 1)})],
    "reciprocals": [Case(ROWS, "a = Sigmoid(x) b = Mul(a, k) c = Add(b, k) y = Reciprocal(c)", {"k": 0.1})],
    "logarithm_range": [Case(ROWS, "a = Sigmoid(x) b = Add(a, k) y = Log(b)", {"k": 1.0})],
}
MORE_FORMS = {
    "control_flow": [
        Case(
            ROWS, f"s, y = Scan<num_scan_inputs = 1, scan_input_directions = [1], body = {STEP}>(z, x)", {"z": (4, 8)}
        ),
    ],
    "attention": [
        attention("<is_causal = 1, softcap = 3.0>", ", seen", seen=HIDDEN.T & (np.arange(6) != 3)),
        attention(
            "<scale = 0.5>",
            ", seen",
            "top = ReduceMax(x, axes) seen = Greater(top, low)",
            axes=[1, 3],
            low=np.arange(6, dtype=np.float32) / 2,
        ),
    ],
    "recurrence": [
        recurrent("RNN", 1, ', direction = "bidirectional"', 2),
        recurrent("GRU", 3, ', direction = "reverse"', more=", n", n=np.int32([2, 1, 2, 1])),
        recurrent("GRU", 3, ", linear_before_reset = 1", more=", n", n=np.int32([2, 1, 2, 1])),
        recurrent("LSTM", 4, more=", n, h, h, p", n=np.int32([2, 1, 2, 1]), h=(1, 4, 5), p=(1, 15)),
    ],
    "gathers": [Case(ROWS, "y = ReverseSequence<batch_axis = 0, time_axis = 1>(x, n)", {"n": [3, 4]})],
    "scatters": [
        scattered("ScatterElements", 'reduction = "add"', [[1, 1, 3], [1, -1, 2]], [2, 3]),
        scattered("ScatterND", 'reduction = "mul"', [[2], [2], [0]], [3, 8]),
    ],
    "folded_patches": [
        Case(
            (1, 4, 9),
            "y = Col2Im<strides = [2, 1], pads = [1, 0, 0, 0], dilations = [1, 2]>(x, image, block)",
            {"image": [5, 5], "block": [2, 2]},
        ),
    ],
    "extremes": [Case(ROWS, f"{TIES} a = ArgMin<axis = 2, select_last_index = 1>(r) y = Cast<to = 1>(a)")],
    "running_sums": [Case(ROWS, "y = CumSum<exclusive = 1>(x, last)", {"last": np.int64(-1)})],
    "affine_grids": [Case((2, 3, 4), "y = AffineGrid<align_corners = 1>(x, size)", {"size": [2, 1, 3, 4, 5]}, 20)],
    "layer_norm": [Case(ROWS, "a, m, r = LayerNormalization(x, w) b = Add(a, m) y = Mul(b, r)", {"w": (8,)})],
    "local_functions": [CALL],
    "unfused_activation": [
        Case(ROWS, f"{LOW_LAYER} {GATE} d = Mul(a, gate) y = Mul(d, half)", LOW | GELU),
        Case(ROWS, f"{LOW_LAYER} {GATE} d = Mul(a, half) y = Mul(d, gate)", LOW | GELU),
        Case(ROWS, f"{LOW_LAYER} {GATE} d = Mul(half, gate) y = Mul(a, d)", LOW | GELU),
    ],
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
        pool("AveragePool", 'kernel_shape = [2, 2], auto_pad = "SAME_LOWER"'),
        pool("LpPool", f"{STRIDED}, p = 3"),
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
    "functions": [Case(ROWS, "y = Celu(x)"), Case(ROWS, f"{UNIT} c = Atanh(b) y = Asinh(c)", {"most": 0.9})],
    "rms_norm": [Case(ROWS, f"a = Cast<to = 1>(x) {ROOT_MEAN_SQUARE} r = Div(one, root) y = Mul(x, r)", RMS)],
    "reductions": [
        Case(ROWS, "a = Abs(x) y = ReduceLogSum<axes = [1, 2], keepdims = 0>(a)", opset=11),
        Case(ROWS, "y = ReduceL1(x)"),
        Case((16, 2), "a = Relu(x) y = LpNormalization<p = 1>(a)"),
        Case(IMAGE, "y = GlobalLpPool(x)"),
        Case(IMAGE, "y = GlobalLpPool<p = 3>(x)"),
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
LEFT_ALONE = {
    "a GELU": Case(ROWS, "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)", GELU),
    "a layer that more than a gate reads": Case(ROWS, f"{LOW_LAYER} b = Sigmoid(a) c = Mul(a, a) y = Add(b, c)", LOW),
    "a usual pool": pool("MaxPool", f"{STRIDED}, pads = [1, 1, 1, 1]"),
    "windows that fit": pool("AveragePool", "kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1"),
    "a usual resize": nearest("half_pixel", "round_prefer_floor", 16, 16),
    "a plain GRU": recurrent("GRU", 3),
    "a norm along another axis": Case(ROWS, f"a = Neg(x) {ROOT_MEAN_SQUARE} y = Div(a, root)", RMS | {"axes": [1]}),
    "another tensor's norm": Case(ROWS, f"a = Exp(x) {ROOT_MEAN_SQUARE} y = Div(x, root)", RMS),
    "a diagonal": Case((4, 4), 'y = Einsum<equation = "ii->i">(x)'),
    "a shape that data decides": Case(ROWS, "a = NonZero(x) b = Cast<to = 1>(a) y = ReduceL1(b)"),
    "doubles of integers": Case(ROWS, "a = Cast<to = 7>(x) b = Cast<to = 11>(a) c = Neg(b) y = Cast<to = 1>(c)"),
}
