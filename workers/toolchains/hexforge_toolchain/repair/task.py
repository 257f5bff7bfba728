"""Does a v1.RepairTask."""

import dataclasses
import itertools
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from hexforge_toolchain import calibration, seeded, validation_samples
from hexforge_toolchain.messages import Graph, Json, Options, Quantization, Soc
from hexforge_toolchain.registry import COMPILERS
from hexforge_toolchain.repair import parts
from hexforge_toolchain.repair.bisection import WIDEST, Part
from hexforge_toolchain.repair.probes import STEM, Outcome, OutOfTime, Prober, Recipe
from hexforge_toolchain.repair.search import Finding, Mends, Search
from hexforge_toolchain.rewrites.driver import MOST_NODES, Context
from hexforge_toolchain.samples import Sample
from hexforge_toolchain.step import Step
from hexforge_toolchain.validation_samples import FloatModel

# A part is calibrated on these, and run on the first.
_MOST_SAMPLES = 4
# Calibration and validation have others.
_SEED = 2
_DONE = {
    parts.ON_CPU: "It runs on the CPU instead.",
    parts.IN_FP16: "It stays in fp16 instead.",
    "decomposed": "It is written as its simpler steps instead.",
    "flattened": "It works on operands of one flat shape instead.",
}


def run(message: Json, inputs: Path, step: Step) -> Json:
    """Writes `fault_<n>` with the model's extension, `.npz` and `.log`, and returns the v1.RepairReport."""
    # A process that has started PyTorch's threads cannot fork.
    torch.set_num_threads(1)
    deadline = time.monotonic() + int(message["seconds"])
    recipe = _recipe(message)
    has_fp16 = all("fp16" in soc.get("capabilities", []) for soc in message["socs"])
    forms = [parts.IN_FP16] if recipe.quantization and has_fp16 else []
    report: Json = {"findings": [], "mends": []}
    try:
        for graph in message["graphs"]:
            with tempfile.TemporaryDirectory() as scratch:
                _Repair(Graph.from_json(graph, inputs), recipe, step, Path(scratch), deadline).run(forms, report)
    except OutOfTime:
        report["outOfTime"] = True
        text = f"The search for the nodes at fault stopped after {message['seconds']} s. --repair-time gives it longer."
        step.notice("repair_incomplete", text)
    return report


def _recipe(message: Json) -> Recipe:
    given = message["options"]
    options = Options.from_json(given, graphs=1).for_probing()
    quantizes = options.precision not in ("fp16", "prequantized")
    quantization = Quantization.from_json({**given, "htpVersion": message.get("htpVersion", 0)}) if quantizes else None
    socs = [Soc.from_json(soc) for soc in message["socs"]]
    return Recipe(socs, options, quantization, message.get("compileOnly", False))


class _Repair:
    """Of one graph."""

    def __init__(self, graph: Graph, recipe: Recipe, step: Step, scratch: Path, deadline: float) -> None:
        self._graph, self._step, self._scratch = graph, step, scratch
        compiler = COMPILERS[graph.format]
        # The job's other steps give the notices of calibration and of the rewrites.
        aside = Step(scratch, step.set_stage, step.tuned)
        model = compiler.source.load(graph)
        chosen = _samples(graph, model, aside)
        context = Context(graph.name, recipe.quantization or recipe.options, aside, chosen * bool(recipe.quantization))
        dissection = compiler.source.dissect(model, context)
        self._operators = {each.name: each for each in dissection.operators}
        self._count = sum(each.role is parts.Role.COMPUTES for each in dissection.operators)
        few = chosen[: _MOST_SAMPLES if recipe.quantization else 1]
        self._prober = Prober(compiler, dissection, few, recipe, step, deadline)
        self._numbers = itertools.count(1)
        # Of the parts that have failed, as far as they are small enough to be a finding's.
        self._folders: dict[Part, Path] = {}

    def run(self, forms: list[str], report: Json) -> None:
        """Adds to the report, also when time runs out."""
        search = Search(list(self._operators.values()), forms, self._probe)
        try:
            if not search.run() and all(finding.mends for finding in search.findings):
                text = f"Bisection finds no few nodes of {self._graph.name} that show the fault by themselves."
                self._step.notice("repair_incomplete", text)
        finally:
            for finding in search.findings:
                report["findings"].append(self._describe(finding, f"fault_{len(report['findings']) + 1}"))
            for node, form in search.mends().items():
                # That form is a rule, and rules speak of the user's nodes.
                name = self._operators[node].layer.name if form == parts.IN_FP16 else node
                report["mends"].append({"graph": self._graph.name, "node": name, "form": form})

    def _probe(self, part: Part, mends: Mends) -> Outcome:
        number = next(self._numbers)
        names = part[0] if len(part) == 1 else f"{part[0]} to {part[-1]}"
        tried = f"{len(part)} of {self._count} nodes ({names})" + "".join(f", {each}" for each in {*mends.values()})
        self._step.set_stage(f"bisecting, try {number}: {tried}")
        (folder := self._scratch / str(number)).mkdir()
        outcome = self._prober.probe(part, mends, folder)
        print(f"[hexforge] try {number}: {tried}: {outcome.fault or ('sound' if outcome.tried else 'not tried')}")
        if outcome.fault and part not in self._folders:
            self._forget_around(part)
            self._folders[part] = folder
        else:
            shutil.rmtree(folder)
        return outcome

    def _forget_around(self, part: Part) -> None:
        """Their files are in memory, and are most of the model."""
        for larger in [other for other in self._folders if len(other) > WIDEST and set(part) < set(other)]:
            shutil.rmtree(self._folders.pop(larger))

    def _describe(self, finding: Finding, stem: str) -> Json:
        """Also writes its files."""
        folder, suffix = self._folders[finding.part], self._graph.model.suffix
        for name in f"{STEM}{suffix}", f"{STEM}.npz", f"{STEM}.log":
            shutil.copyfile(folder / name, self._step.outputs / name.replace(STEM, stem))
        if (quantized := folder / f"quantized{suffix}").exists():
            shutil.copyfile(quantized, self._step.outputs / f"{stem}_quantized{suffix}")
        blamed = [self._operators[node] for node in finding.mends or reversed(finding.part)]
        origin, form = blamed[0].origin, next(iter(finding.mends.values()), "")
        others = dict.fromkeys(self._operators[node].origin.operator for node in finding.part)
        beside = ", ".join(other for other in others if other != origin.operator)
        what = f"{origin.operator} in the layer {origin.layer}" if origin.layer else origin.operator
        sentence = f"{what}{f', together with {beside},' if beside else ''} {finding.fault}."
        return {
            "name": form,
            "reason": f"{sentence} {_DONE[form]}" if form else sentence,
            "graph": self._graph.name,
            "count": len(blamed),
            "nodes": list(dict.fromkeys(each.layer.name for each in blamed))[:MOST_NODES],
            "smallestModel": f"{stem}{suffix}",
            **dataclasses.asdict(origin),
        }


def _samples(graph: Graph, model: FloatModel, step: Step) -> list[Sample]:
    """Never those of the check, which judges what the search finds."""
    if graph.samples or graph.stand_in:
        return calibration.choose(graph, model.hints(), step)
    hints, generator = model.hints().for_graph(graph), np.random.default_rng(_SEED)
    sample = seeded.draw(graph.inputs, hints, generator)
    if validation_samples.trouble(model, sample, []):
        sample = seeded.draw(graph.inputs, hints, generator, mild=True)
    model.restart()
    return [sample]
