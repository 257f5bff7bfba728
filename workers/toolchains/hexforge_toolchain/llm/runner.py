"""Runs a language model's `.pte` on the x86 HTP emulator, with the flags and files of ExecuTorch's qnn_llama_runner."""

import argparse
import contextlib
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from executorch.extension.llm import custom_ops
from executorch.runtime import Runtime

from hexforge_toolchain.llm import tokenizer
from hexforge_toolchain.llm.build import DECODE_GRAPH, PREFILL_GRAPH
from hexforge_toolchain.llm.session import Graph, Session, Shape
from hexforge_toolchain.samples import Array

# ExecuTorch's number for int64, in which a binary with a quantized embedding takes its tokens.
_LONG = 4


def open_session(binary: Path, hybrid: bool) -> Session:
    # It has the operator that stands between two shards. Its Python module would take seconds to import.
    torch.ops.load_library(Path(custom_ops.__path__[0]) / "libcustom_ops_aot_lib.so")
    program = Runtime.get().load_program(binary)

    def constant(name: str) -> Any:
        return program.load_method(name).execute([])[0] if name in program.method_names else None

    def graph(name: str) -> Graph:
        tokens = program.metadata(name).input_tensor_meta(0)

        def run(inputs: list[Array]) -> list[Array]:
            inputs[0] = inputs[0].astype(np.int64 if tokens.dtype() == _LONG else np.int32)
            outputs = program.load_method(name).execute([torch.from_numpy(array) for array in inputs])
            return [output.numpy() for output in outputs]

        return Graph(run, width=tokens.sizes()[1])

    bits = constant("get_kv_io_bit_width")
    shape = Shape.read(constant, *(("float32", "float32") if bits == 32 else (f"uint{bits}", "uint16")))
    prefill = graph(PREFILL_GRAPH) if hybrid else None
    return Session(shape, graph(DECODE_GRAPH), prefill, constant("get_logits_scale") or 1)


def run(flags: argparse.Namespace) -> None:
    """Decodes greedily. Unlike qnn_llama_runner, it can dump logits in hybrid mode too, and so test both graphs."""
    words = tokenizer.load(flags.tokenizer_path.parent)
    prompt = np.fromfile(flags.tokenized_prompt, np.uint64).tolist()
    if not 0 < len(prompt) < flags.seq_len:
        raise ValueError(f"the prompt has {len(prompt)} tokens, and --seq_len is {flags.seq_len}")
    session = open_session(flags.model_path, hybrid=flags.eval_mode == 1)
    with flags.dump_logits_path.open("wb") if flags.dump_logits_path else contextlib.nullcontext() as dump:
        split = flags.decode_from or len(prompt)
        pieces = [prompt[:split], *([token] for token in prompt[split:])]
        for logits in itertools.chain.from_iterable(map(session.read, pieces)):
            if dump:
                dump.write(logits.tobytes())
    answer = []
    for token in session.answer(logits, flags.seq_len - len(prompt), words.stops):
        answer.append(token)
        print(f"token {len(answer)}: {words.decode([token])!a}", flush=True)
    # qnn_llama_runner echoes its prompt, which for a file of tokens is that file's name.
    flags.output_path.write_text(f"{flags.tokenized_prompt}{words.decode(answer)}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--model_path", "--tokenizer_path", "--tokenized_prompt", "--output_path"):
        parser.add_argument(flag, type=Path, required=True)
    parser.add_argument("--dump_logits_path", type=Path)
    parser.add_argument("--decode_from", type=int, help="the decode graph reads the prompt from this token on")
    parser.add_argument("--seq_len", type=int, required=True)
    parser.add_argument("--eval_mode", type=int, choices=(0, 1), default=1)
    try:
        run(parser.parse_args())
    except Exception as error:
        sys.exit(f"llm runner: {error}")


if __name__ == "__main__":
    main()
