"""Tiny `.tflite` models, put together with LiteRT's schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

OPERATORS = schema.BuiltinOperator


class Builder:
    def __init__(self):
        self.model = schema.ModelT(3, [], [], buffers=[schema.BufferT()], signatureDefs=[])
        self.graph = schema.SubGraphT([], operators=[])

    def tensor(self, shape, dtype="float32", scale=None, zero=0, values=None):
        """-1 is a dynamic dimension."""
        kind, index = getattr(schema.TensorType, dtype.upper()), len(self.graph.tensors)
        tensor = schema.TensorT([abs(size) for size in shape], kind, name=f"t{index}", shapeSignature=shape)
        if scale is not None:
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=[zero] * len(scales))
        if values is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(np.frombuffer(values.astype(dtype).tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return index

    def weights(self, shape, input_scale):
        generator = np.random.default_rng(shape)
        weight, bias = generator.normal(0, np.prod(shape[1:]) ** -0.5, shape), generator.normal(0, 0.1, shape[0])
        if not input_scale:
            return [self.tensor(shape, values=weight), self.tensor(shape[:1], values=bias)]
        scale = abs(weight).reshape(shape[0], -1).max(1) / 127
        return [
            self.tensor(shape, "int8", scale, values=(weight.T / scale).T.round()),
            self.tensor(shape[:1], "int32", scale * input_scale, values=(bias / scale / input_scale).round()),
        ]

    def call(self, code, inputs, output, options=None):
        kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0
        self.graph.operators.append(schema.OperatorT(len(self.model.operatorCodes), inputs, [output], kind, options))
        self.model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        return output

    def save(self, path, inputs, outputs, keys=("serving_default",)):
        self.graph.inputs, self.graph.outputs = list(inputs.values()), list(outputs.values())
        names = [[schema.TensorMapT(*entry) for entry in sorted(side.items())] for side in (inputs, outputs)]
        self.model.subgraphs, self.model.signatureDefs = (
            [self.graph],
            [schema.SignatureDefT(*names, key) for key in keys],
        )
        packer = flatbuffers.Builder()
        packer.Finish(self.model.Pack(packer), b"TFL3")
        path.write_bytes(packer.Output())
        return path


def save_conv_net(path, *, int8=False, cpu_operator=False, batch=1, **more):
    """`image` of 8 x 8 x 3 to ten `logits`. QNN has no local response normalization."""
    built = Builder()

    def value(shape, scale, zero):
        return built.tensor([batch, *shape], *(("int8", scale, zero) if int8 else ()))

    image = value([8, 8, 3], 0.03, 3)
    operands, strides = (
        [image, *built.weights([4, 3, 3, 3], int8 and 0.03)],
        schema.Conv2DOptionsT(strideW=1, strideH=1),
    )
    x = built.call(OPERATORS.CONV_2D, operands, value([8, 8, 4], 0.03, -5), strides)
    x = built.call(OPERATORS.RELU, [x], value([8, 8, 4], 0.015, -128))
    if cpu_operator:
        options = schema.LocalResponseNormalizationOptionsT(radius=1, bias=1, alpha=0.5, beta=0.5)
        x = built.call(OPERATORS.LOCAL_RESPONSE_NORMALIZATION, [x], value([8, 8, 4], 0.015, -128), options)
    operands = [x, *built.weights([10, 256], int8 and 0.015)]
    logits = built.call(OPERATORS.FULLY_CONNECTED, operands, value([10], 0.02, 7), schema.FullyConnectedOptionsT())
    return built.save(path, {"image": image}, {"logits": logits}, **more)


def save_crossed(path):
    """Its inputs and outputs are in another order than their names, and than their use."""
    built = Builder()
    a, b, c = (built.tensor([1, 16]) for _ in range(3))
    difference = built.call(OPERATORS.SUB, [c, a], built.tensor([1, 16]), schema.SubOptionsT())
    product = built.call(OPERATORS.MUL, [b, difference], built.tensor([1, 16]), schema.MulOptionsT())
    return built.save(path, {"b": b, "a": a, "c": c}, {"product": product, "difference": difference})
