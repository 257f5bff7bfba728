"""Runs pairs of binaries on the emulator, each pair on one seeded input, and fails unless their outputs are equal."""

import sys
from pathlib import Path
from typing import Any

import numpy as np


def _random(shape: Any) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def outputs(binary: Path, inputs: list[Any] | None = None) -> list[Any]:
    """Without `inputs`, the binary must take one float tensor."""
    if binary.suffix == ".onnx":
        from hexforge_toolchain.runtimes.onnxruntime import provider

        session = provider.htp_session(binary, provider.session_options(), {})
        taken = session.get_inputs()
        arrays = inputs or [_random(taken[0].shape)]
        return list(session.run(None, {tensor.name: array for tensor, array in zip(taken, arrays, strict=True)}))
    import torch
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(binary)
    method = program.load_method("forward")
    arrays = inputs or [_random(method.metadata.input_tensor_meta(0).sizes())]
    return [output.numpy().copy() for output in method.execute([torch.from_numpy(array) for array in arrays])]


def same(first: list[Any], second: list[Any]) -> bool:
    """To the bit. Outputs that are constant would prove nothing."""
    varied = any(len(np.unique(output)) > 1 for output in first)
    return varied and [output.tobytes() for output in first] == [output.tobytes() for output in second]


if __name__ == "__main__":
    for ours, peers in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        if not same(outputs(Path(ours)), outputs(Path(peers))):
            sys.exit(f"{ours} and {peers} give different outputs")
