"""Quantizes a language model's graphs, for any SoC."""

import gc
import json
import shutil
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from hexforge_toolchain.formats.pt2.quantize import drop_float_weights
from hexforge_toolchain.llm import calibration_text, decoder, scale_search, tokenizer, upstream
from hexforge_toolchain.llm.build import DECODE_GRAPH, Build
from hexforge_toolchain.step import Step

CONSTANTS_FILE = "constants.json"


def calibrate(model: Path, text: Path | None, build: Build, step: Step) -> None:
    """Writes `<graph>.pt2` for each graph, the binary's constant methods, the model's params and its tokenizer.

    Ranges are taken on a graph that reads a whole context at once, and copied to those that are deployed. Only one
    float graph is in memory at a time.
    """
    sequences = calibration_text.sequences(text, tokenizer.load(model), build.context_len, step)
    tokenizer.copy(model, step.outputs)
    with decoder.opened(model, build) as source:
        shutil.copyfile(source.params, step.outputs / decoder.PARAMS_FILE)
        step.set_stage("tracing the model")
        ranges = _quantized(source, build, upstream.Mode.CALIBRATE, _Batches(sequences, step))
        for name in build.graphs:
            step.set_stage(f"quantizing {name}")
            graph = _quantized(source, build, decoder.MODES[name], _Batches([], step))
            owner = types.SimpleNamespace(decode=graph, control_args=graph.control_args)
            upstream.HybridTextDecoder._encoding_override(owner, ranges.decoder, graph.decoder, override_kv_cache=True)
            ranges = graph
            if name == DECODE_GRAPH:
                graph._save_logits_quant_attrs()
                graph._save_output_kv_cache_quant_attrs()
                (step.outputs / CONSTANTS_FILE).write_text(json.dumps(graph.meta))
            step.set_stage(f"saving {name}")
            program = torch.export.export(graph.decoder, graph.export_input, strict=True)
            torch.export.save(program, step.outputs / f"{name}.pt2")


class _Batches:
    """Stands where ExecuTorch expects a DataLoader, and reports how far it has been read."""

    def __init__(self, sequences: list[list[int]], step: Step) -> None:
        self.sequences = sequences
        self.collate: Any = None
        self.step = step

    def __len__(self) -> int:
        return len(self.sequences)

    def __iter__(self) -> Iterator[Any]:
        for number, sequence in enumerate(self.sequences, 1):
            self.step.set_stage(f"calibrating on sequence {number} of {len(self)}")
            yield self.collate([(sequence,)])


def _lift_dead_rows(model: Any) -> None:
    """Gives each row of next to no weight, such as an unused token's, one weight of about a quantization step.

    On HTP v69, a row whose scale is some 2^14 times below its neighbours' gives the largest output, and not zero.
    """
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):
            rows = module.weight.data[:, :, 0, 0]
            peaks = torch.maximum(rows.amax(1), -rows.amin(1))
            least = peaks.mean() / 128
            rows[peaks < least, 0] = least


def _quantized(source: decoder.Source, build: Build, mode: Any, batches: _Batches) -> Any:
    gc.collect()
    graph = decoder.load(source, build, mode)
    _lift_dead_rows(graph.decoder)
    matrices = sum(isinstance(module, torch.nn.Conv2d) for module in graph.decoder.modules())
    for sequence in batches.sequences:
        decoder.check_tokens(graph, sequence)
    batches.collate = upstream.LLMCalibCollator(graph.attn_mask, build.context_len)
    # This bound method would keep the float weights alive.
    del graph.get_example_inputs
    names, request = upstream.decoder_constants, upstream.Request
    data = {
        part: request.Data(quantization_data=request.QuantizationData(calib_loader=batches))
        for part in (names.TEXT_DECODER, names.AUDIO_ENCODER, names.VISION_ENCODER)
    }
    with scale_search.followed(matrices, batches.step.set_stage):
        graph.quantize(request("quantize", data))
    _free_float_weights(graph.decoder)
    torch.compiler.reset()
    return graph


def _free_float_weights(converted: Any) -> None:
    dropped = set(converted.parameters())
    drop_float_weights(converted)
    # The tracer holds on to them, even once it is reset.
    for weight in dropped - set(converted.parameters()):
        weight.data = torch.empty(0)
