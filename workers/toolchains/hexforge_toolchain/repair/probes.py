"""Puts a part of a model through the whole toolchain, in a process of its own, and says how it fared."""

import contextlib
import dataclasses
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hexforge_toolchain import check, layer_precisions
from hexforge_toolchain.capabilities import PRECISIONS
from hexforge_toolchain.interfaces import Compiler
from hexforge_toolchain.messages import Graph, LayerPrecision, Options, Quantization, Soc, TaskError
from hexforge_toolchain.repair import parts, verdicts
from hexforge_toolchain.repair.bisection import Part
from hexforge_toolchain.samples import Array, Sample
from hexforge_toolchain.step import Step

# What a probe leaves in its folder, beside the model.
STEM = "part"


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    # As the subject of a sentence's end: "crashes the compiler". Empty for a part that is sound, or cannot stand alone.
    fault: str = ""
    partitions: int = 0
    fallbacks: int = 0
    tried: bool = True


@dataclass(frozen=True)
class Recipe:
    """How the job builds its binary."""

    socs: list[Soc]
    options: Options
    # Set if it is quantized here.
    quantization: Quantization | None
    compile_only: bool


@dataclass(frozen=True)
class Prober:
    compiler: Compiler[Any]
    dissection: parts.Dissection
    samples: Sequence[Sample]
    recipe: Recipe
    step: Step
    # On the monotonic clock.
    deadline: float

    def probe(self, part: Part, mends: dict[str, str], folder: Path) -> Outcome:
        """Raises OutOfTime at the deadline."""
        forking = multiprocessing.get_context("fork")
        receiver, sender = forking.Pipe(duplex=False)
        child = forking.Process(target=self._in_child, args=(part, mends, folder, sender.send))
        child.start()
        sender.close()
        # The child always says ahead what its death would mean.
        outcome = Outcome(tried=False)
        with receiver:
            try:
                while receiver.poll(max(0, self.deadline - time.monotonic())):
                    outcome = receiver.recv()
                child.kill()
                raise OutOfTime
            except EOFError:
                pass
            finally:
                child.join()
        if child.exitcode == -signal.SIGKILL:
            raise MemoryError("A probe was killed")
        return outcome

    def _in_child(self, part: Part, mends: dict[str, str], folder: Path, say: Callable[[Outcome], None]) -> None:
        log = (folder / f"{STEM}.log").open("w", buffering=1)
        for descriptor in 1, 2:
            os.dup2(log.fileno(), descriptor)
        sys.stdout = sys.stderr = log
        os.chdir(folder)
        try:
            say(self._try(part, mends, folder, say))
        except _Failed as failed:
            traceback.print_exception(failed.__cause__)
            say(failed.outcome)
        except Exception:
            traceback.print_exc()
            say(Outcome(tried=False))

    def _try(self, part: Part, mends: dict[str, str], folder: Path, say: Callable[[Outcome], None]) -> Outcome:
        recipe, source, runtime = self.recipe, self.compiler.source, self.compiler.runtime
        graph, inputs = self._write(part, mends, folder)
        sample, compiled_graph = inputs[0], graph
        step = Step(folder, lambda _: None, self.step.tuned)
        if recipe.quantization:
            with _blaming("quantizer", say):
                source.quantize(graph, self._quantization(recipe.quantization, part, graph), step)
            compiled_graph = dataclasses.replace(graph, model=graph.model.with_stem("quantized"), mends={})
        outcome = Outcome()
        for soc in recipe.socs:
            with _blaming("compiler", say):
                compiled = runtime.compile([compiled_graph], [soc], recipe.options, step)
            outcome = Outcome("", compiled.partitions, len(compiled.fallbacks))
            if compiled.missing_kernels:
                return dataclasses.replace(outcome, fault="needs a CPU kernel that a phone's runtime lacks")
            if recipe.compile_only or not compiled.partitions:
                continue
            golden = source.load(graph).run(sample)
            with _blaming("emulator", say):
                method = check.Method(compiled.binary, graph.name, [tensor.name for tensor in graph.inputs])
                outputs = runtime.emulate(method)(sample)
            if fault := verdicts.fault(golden, outputs, lambda: self._simulate(compiled_graph, sample)):
                return dataclasses.replace(outcome, fault=fault)
        return outcome

    def _write(self, part: Part, mends: dict[str, str], folder: Path) -> tuple[Graph, list[Sample]]:
        cut = parts.cut(self.dissection, part)
        values = self.dissection.values(cut.inputs + cut.outputs, self.samples)
        inputs = [each[: len(cut.inputs)] for each in values]
        graph, names = self.dissection.write(cut, inputs[0], values[0][len(cut.inputs) :], folder / STEM)
        stacked: dict[str, Any] = {each.name: np.stack(all_) for each, *all_ in zip(graph.inputs, *inputs, strict=True)}
        np.savez(folder / f"{STEM}.npz", **stacked)
        renamed = {names[node]: form for node, form in mends.items() if node in names}
        return dataclasses.replace(graph, samples=folder / f"{STEM}.npz", mends=renamed), inputs

    def _quantization(self, whole: Quantization, part: Part, graph: Graph) -> Quantization:
        layers = [each.layer for each in self.dissection.operators if each.name in part]
        return with_mends(dataclasses.replace(whole, rules=[r for r in whole.rules if _covers_any(r, layers)]), graph)

    def _simulate(self, compiled: Graph, sample: Sample) -> list[Array] | None:
        if self.recipe.quantization:
            outputs: list[Array] = self.compiler.source.load(compiled).run(sample)
            return outputs
        return self.dissection.run_in_fp16(compiled, sample) if self.recipe.options.precision == "fp16" else None


def with_mends(wanted: Quantization, graph: Graph) -> Quantization:
    """A node is kept in fp16 by a rule, as a user would do it."""
    rules = [LayerPrecision(node, None, "fp16") for node, form in graph.mends.items() if form == parts.IN_FP16]
    return dataclasses.replace(wanted, rules=wanted.rules + rules)


def _covers_any(rule: LayerPrecision, layers: list[layer_precisions.Layer]) -> bool:
    with contextlib.suppress(TaskError):
        return bool(layer_precisions.assign(layers, [rule], PRECISIONS))
    return False


class _Failed(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@contextlib.contextmanager
def _blaming(tool: str, say: Callable[[Outcome], None]) -> Iterator[None]:
    say(Outcome(f"crashes the {tool}"))
    try:
        yield
    except Exception as error:
        if isinstance(error, TaskError) and error.diagnosis["fault"] != "FAULT_MODEL":
            raise
        raise _Failed(Outcome(f"makes the {tool} fail")) from error
    say(Outcome(tried=False))
