"""A `.tflite` at the shapes that a task asks for."""

from typing import Any

import numpy as np

from hexforge_toolchain import app_io, samples
from hexforge_toolchain.formats.tflite.flatbuffer import File, interpreter, invoke, listed
from hexforge_toolchain.interfaces import SourceFormat
from hexforge_toolchain.messages import Graph, TaskError

_KEEP_SCORES = ("SOFTMAX", "LOG_SOFTMAX", "LOGISTIC", "RESHAPE", "SQUEEZE", "MEAN", "QUANTIZE", "DEQUANTIZE")
# By operator: which of its inputs are the table and the indices.
_LOOKUPS = {"GATHER": (0, 1), "EMBEDDING_LOOKUP": (1, 0)}


class Model:
    """It takes and gives real numbers, also where the file's ends are quantized."""

    def __init__(self, graph: Graph) -> None:
        self._content = graph.model.read_bytes()
        self.file = File.read(self._content)
        graph.check_input_names([tensor.name for tensor in self.file.ends("inputs")])
        self._shapes = dict(zip(listed(self.file.main.inputs), (each.shape for each in graph.inputs), strict=True))
        self._runner: Any = None

    def _open(self) -> Any:
        try:
            runner = interpreter(self._content)
            for index, shape in self._shapes.items():
                runner.resize_tensor_input(index, shape)
            runner.allocate_tensors()
        except (RuntimeError, ValueError) as error:
            summary = f"LiteRT cannot run the model on the CPU: {' '.join(str(error).split())[:400]}"
            fix = "Convert it with LiteRT's built-in operators alone, and give shapes that it takes."
            raise TaskError("no_float_reference", summary, fix, "FAULT_MODEL") from error
        return runner

    def fixed(self) -> bytes:
        """The compiler would take every dynamic dimension for 1."""
        tensors = self.file.main.tensors
        if not any(-1 in listed(tensors[index].shapeSignature) for index in self._shapes):
            return self._content
        runner = self._open()
        # Some shapes are known only after a run.
        invoke(
            runner, {each["index"]: np.zeros(each["shape"], each["dtype"]) for each in runner.get_input_details()}, []
        )
        for details in runner.get_tensor_details():
            # The rest are the kernels' scratch space.
            if details["index"] < len(tensors):
                tensors[details["index"]].shape, tensors[details["index"]].shapeSignature = details["shape"], None
        return self.file.write()

    def hints(self) -> samples.Hints:
        main, limits = self.file.main, dict[str, int]()
        names = {index: tensor.name for index, tensor in zip(self._shapes, self.file.ends("inputs"), strict=True)}
        for operator in main.operators or []:
            table, indices = _LOOKUPS.get(self.file.operator_name(operator), (0, 0))
            if table != indices and (name := names.get(operator.inputs[indices])):
                rows = int(main.tensors[operator.inputs[table]].shape[getattr(operator.builtinOptions, "axis", 0)])
                limits[name] = min(rows, limits.get(name, rows))
        return samples.Hints(index_limits=limits)

    def output_names(self) -> list[str]:
        return [tensor.name for tensor in self.file.ends("outputs")]

    def ends_in_a_layer(self) -> list[bool]:
        makers = {index: each for each in self.file.main.operators or [] for index in listed(each.outputs)}

        def ends(index: int) -> bool:
            name = self.file.operator_name(makers[index]) if index in makers else ""
            return ends(makers[index].inputs[0]) if name in _KEEP_SCORES else name in ("FULLY_CONNECTED", "CONV_2D")

        return list(map(ends, listed(self.file.main.outputs)))

    def run(self, sample: samples.Sample) -> list[samples.Array]:
        self._runner = self._runner or self._open()
        stored = map(app_io.to_input, sample, self.file.ends("inputs"))
        outputs = invoke(self._runner, dict(zip(self._shapes, stored, strict=True)), listed(self.file.main.outputs))
        return [
            (array.astype(np.float32) - each.zero_point) * np.float32(each.scale) if each.scale else array
            for array, each in zip(outputs, self.file.ends("outputs"), strict=True)
        ]

    def restart(self) -> None:
        self._runner = None

    def draws_random_numbers(self) -> bool:
        names = map(self.file.operator_name, self.file.main.operators or [])
        return any(name.startswith("RANDOM_") or name == "MULTINOMIAL" for name in names)


FORMAT = SourceFormat(load=Model)
