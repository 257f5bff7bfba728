"""Compiles a `.tflite` ahead of time, with LiteRT's own program and its plugin for QNN."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import ai_edge_litert
from flatbuffers import flexbuffers

from hexforge_toolchain.formats.tflite.flatbuffer import DISPATCH, File
from hexforge_toolchain.formats.tflite.model import Model
from hexforge_toolchain.messages import Compiled, Fallback, Graph, Options, Signature, Soc
from hexforge_toolchain.step import Step

_PACKAGE = Path(ai_edge_litert.__file__).parent
_NOTHING_SELECTED = re.compile(r"selected 0 ops")
# It says this in every run.
_HARMLESS = re.compile(r".*(unexpected GraphHtpSettings option|NPU accelerator could not be loaded).*\n")


def compile_graphs(graphs: list[Graph], socs: list[Soc], options: Options, step: Step) -> Compiled:
    """Writes `model_npu.tflite`."""
    (graph,), (soc,), binary = graphs, socs, step.outputs / "model_npu.tflite"
    model = Model(graph)
    source = model.fixed()
    step.set_stage("compiling")
    with tempfile.NamedTemporaryFile(suffix=".tflite") as given:
        given.write(source)
        given.flush()
        command = [*_command(soc, options), f"--subgraphs={model.file.main_index}", f"--model={given.name}"]
        done = subprocess.run(
            [*command, f"--o={binary}"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
        )
    log = done.stdout.decode(errors="replace")
    print(_HARMLESS.sub("", log), flush=True)
    if _NOTHING_SELECTED.search(log):
        binary.write_bytes(source)
    elif done.returncode:
        raise RuntimeError(f"LiteRT's compiler ended with status {done.returncode}")
    content = binary.read_bytes()
    file = File.read(content)
    operators = file.main.operators or []
    partitions = [each for each in operators if file.operator_name(each) == DISPATCH]
    fallbacks = [_fallback(file, each, log, graph.name) for each in operators if file.operator_name(each) != DISPATCH]
    contexts = dict.fromkeys(context_of(content, each)[0] for each in partitions)
    return Compiled(
        binary=binary,
        partitions=len(partitions),
        delegated_nodes=len(model.file.main.operators or []) - len(fallbacks),
        fallbacks=fallbacks,
        runtime="ai-edge-litert",
        contexts={f"{graph.name}_{index}.bin": context for index, context in enumerate(contexts)},
        signatures=[Signature(graph.name, file.ends("inputs"), file.ends("outputs"))],
    )


def _command(soc: Soc, options: Options) -> list[str]:
    settings = {
        "log_level": "error",
        "vtcm_size": options.vtcm_mb or soc.vtcm_mb,
        "optimization_level": f"O{options.optimization_level or (3 if options.optimization_level is None else 1)}",
        "use_conv_hmx": str(options.conv_hmx).lower(),
        "use_fold_relu": str(options.fold_relu).lower(),
    }
    return [
        *(str(_PACKAGE / "tools/apply_plugin_main"), "--cmd=apply", f"--libs={_PACKAGE}/vendors/qualcomm/compiler"),
        *("--soc_manufacturer=Qualcomm", f"--soc_model={soc.id}"),
        *(f"--qualcomm_{name}={value}" for name, value in settings.items()),
    ]


def context_of(content: bytes, partition: Any) -> tuple[bytes, str]:
    """The context binary that the operator runs, and the name of its graph there."""
    place = flexbuffers.Loads(bytes(partition.customOptions))
    return content[place["bytecode_offset"] : place["bytecode_offset"] + place["bytecode_size"]], place["name"]


def _fallback(file: File, operator: Any, log: str, graph_name: str) -> Fallback:
    name = file.operator_name(operator)
    result = file.main.tensors[operator.outputs[0]].name if len(operator.outputs) else None
    is_unknown = re.search(f"(?i)'{re.escape(name.replace('_', ''))}' .*is not supported", log)
    reason = f"LiteRT's Qualcomm plugin has no {name}" if is_unknown else "QNN does not take it with these arguments"
    return Fallback(name, (result or b"").decode(errors="replace"), reason, "", graph_name)
