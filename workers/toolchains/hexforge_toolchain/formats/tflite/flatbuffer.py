"""The parts of a `.tflite`, and LiteRT's interpreter for one."""

from dataclasses import dataclass
from typing import Any, Self

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from hexforge_toolchain import app_io
from hexforge_toolchain.messages import Tensor

# The operator that runs one graph of a context binary.
DISPATCH = "DISPATCH_OP"
_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


@dataclass(frozen=True)
class File:
    """The server has checked that it has at most one signature."""

    model: Any

    @classmethod
    def read(cls, content: bytes) -> Self:
        return cls(schema.ModelT.InitFromPackedBuf(content))

    def write(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    @property
    def main_index(self) -> int:
        return int(self.model.signatureDefs[0].subgraphIndex) if self.model.signatureDefs else 0

    @property
    def main(self) -> Any:
        return self.model.subgraphs[self.main_index]

    def operator_name(self, operator: Any) -> str:
        code = self.model.operatorCodes[operator.opcodeIndex]
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        return str(code.customCode.decode() if code.customCode else _OPERATORS.get(number, f"builtin {number}"))

    def ends(self, side: str) -> list[Tensor]:
        """The `inputs` or `outputs`, in the graph's order and under the signature's names."""
        named = getattr(self.model.signatureDefs[0], side) if self.model.signatureDefs else None
        names = {entry.tensorIndex: entry.name for entry in named or []}
        tensors = [(index, self.main.tensors[index]) for index in listed(getattr(self.main, side))]
        return [_described((names.get(index) or each.name or b"").decode(), each) for index, each in tensors]


def _described(name: str, stored: Any) -> Tensor:
    dtype, shape, encoding = _TYPES[stored.type], tuple(listed(stored.shape)), stored.quantization
    if dtype not in ("int8", "uint8", "int16") or not encoding or len(listed(encoding.scale)) != 1:
        return Tensor(name, dtype, shape)
    zero_point = next(iter(listed(encoding.zeroPoint)), 0)
    return app_io.quantized(Tensor(name, "float32", shape), dtype, encoding.scale[0], zero_point)


def listed(numbers: Any) -> list[Any]:
    """A FlatBuffer leaves out a vector that is empty."""
    return [] if numbers is None else list(np.asarray(numbers).tolist())


def interpreter(content: bytes) -> Any:
    """With the plain kernels, whose results do not depend on the host."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=content, num_threads=1, experimental_op_resolver_type=resolver)


def invoke(runner: Any, inputs: dict[int, Any], outputs: list[int]) -> list[Any]:
    """By the numbers of tensors."""
    for index, array in inputs.items():
        runner.set_tensor(index, array)
    runner.invoke()
    return [runner.get_tensor(index) for index in outputs]
