"""Runs an EPContext `.onnx` on the x86 HTP emulator, with the flags and files of ExecuTorch's qnn_executor_runner."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from hexforge_toolchain.runtimes.onnxruntime import provider
from hexforge_toolchain.samples import Array

_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def run(model: Path, input_list: Path, output_folder: Path) -> None:
    """Each line of `input_list` names one sample's raw files. Writes `output_<sample>_<index>.raw`."""
    lines = [line.split() for line in input_list.read_text().splitlines() if line.strip()]
    if not lines:
        raise ValueError(f"{input_list} lists no sample")
    session = provider.htp_session(model, provider.session_options(), {})
    inputs = session.get_inputs()
    output_folder.mkdir(parents=True, exist_ok=True)
    for number, files in enumerate(lines):
        if len(files) != len(inputs):
            raise ValueError(f"Number of inputs mismatch: sample {number} has {len(files)}, expected {len(inputs)}")
        feed = {tensor.name: _read(Path(file), tensor) for tensor, file in zip(inputs, files, strict=True)}
        for index, output in enumerate(session.run(None, feed)):
            (output_folder / f"output_{number}_{index}.raw").write_bytes(output.tobytes())


def _read(path: Path, tensor: Any) -> Array:
    element = tensor.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype(_NUMPY_NAMES.get(element, element))
    if not all(isinstance(size, int) for size in tensor.shape):
        raise ValueError(f"The input {tensor.name} has the dynamic shape {tensor.shape}")
    data, size = path.read_bytes(), math.prod(tensor.shape) * dtype.itemsize
    if len(data) != size:
        raise ValueError(f"Input({tensor.name}) size mismatch. file bytes: {len(data)}, tensor bytes: {size}")
    return np.frombuffer(data, dtype).reshape(tensor.shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--model_path", "--input_list_path", "--output_folder_path"):
        parser.add_argument(flag, type=Path, required=True)
    flags = parser.parse_args()
    try:
        run(flags.model_path, flags.input_list_path, flags.output_folder_path)
    except Exception as error:
        sys.exit(f"onnx_runner: {error}")


if __name__ == "__main__":
    main()
