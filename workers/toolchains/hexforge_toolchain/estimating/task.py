"""Compiles each graph for a SoC whose cycles the compiler can predict, and keeps only the figures."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from hexforge_toolchain.estimating import predictions
from hexforge_toolchain.messages import Graph, Json, LayerCost, Options, Soc
from hexforge_toolchain.registry import COMPILERS
from hexforge_toolchain.step import Step

_CYCLES = "Simulated (Accelerator exec cycles)"
_WITHOUT_COST = "Missing Ops (Number of Ops with no Costs associated)"
_TRAFFIC = ("Input Fill", "Intermediate Fill", "Intermediate Spill", "Output Spill")
# It adds one pass over attention's keys, a mean for which the compiler knows no cost.
_LEFT_OUT = ("centered_keys",)
_MOST_LAYERS = _MOST_NOT_COUNTED = 20


def run(message: Json, inputs: Path, step: Step) -> Json:
    """For a v1.CompileTask, gives a v1.Estimate without milliseconds. `costs.json` is the same with every layer."""
    (soc,), options = map(Soc.from_json, message["socs"]), Options.from_json(message["options"], graphs=1)
    whole = [estimate(Graph.from_json(graph, inputs), soc, options, step) for graph in message["graphs"]]
    (step.outputs / "costs.json").write_text(json.dumps(_joined(whole), indent=1) + "\n")
    return _joined([each | {"layers": _costliest(each)} for each in whole])


def estimate(graph: Graph, soc: Soc, options: Options, step: Step) -> Json:
    with tempfile.TemporaryDirectory() as folder, predictions.watched() as partitions:
        scratch = Step(Path(folder), step.set_stage, step.tuned, left_out=_LEFT_OUT)
        compiled = COMPILERS[graph.format].runtime.compile([graph], [soc], options, scratch)
    figures, layers = sum(partitions, Counter[str]()), _by_node(compiled.costs())
    if figures[_WITHOUT_COST]:
        cycles = {"withheld": f"The compiler knows no cost for {figures[_WITHOUT_COST]} of its steps in this model."}
    elif not partitions or not all(each[_CYCLES] for each in partitions):
        cycles = {"withheld": "The compiler predicts nothing for this model."}
    else:
        cycles = {"cycles": str(figures[_CYCLES]), "trafficBytes": str(sum(figures[name] for name in _TRAFFIC))}
    return {
        "graph": graph.name,
        **cycles,
        "quantized": options.precision != "fp16",
        "notCounted": [f"{each.node} ({each.operator})" for each in compiled.fallbacks[:_MOST_NOT_COUNTED]],
        "multiplyAdds": sum(each["multiplyAdds"] for each in layers),
        "sizeBytes": sum(each["sizeBytes"] for each in layers),
        "layers": layers,
    }


def _by_node(costs: Iterable[LayerCost]) -> list[Json]:
    """Lowering may have made several nodes of one."""
    found: dict[str, Json] = {}
    for cost in costs:
        names = {"node": cost.node, "operator": cost.origin.operator, "layer": cost.origin.layer}
        layer = found.setdefault(cost.node, {**names, "multiplyAdds": 0, "sizeBytes": 0})
        layer["multiplyAdds"] += cost.multiply_adds
        layer["sizeBytes"] += cost.size_bytes
    return list(found.values())


def _costliest(whole: Json) -> list[Json]:
    def share(layer: Json) -> float:
        return float(max(layer[key] / max(whole[key], 1) for key in ("multiplyAdds", "sizeBytes")))

    return sorted(whole["layers"], key=share, reverse=True)[:_MOST_LAYERS]


def _joined(estimates: list[Json]) -> Json:
    return estimates[0] | {"otherGraphs": estimates[1:]}
