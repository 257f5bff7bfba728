"""A model that is ready to be quantized, whatever its format."""

from collections import Counter
from dataclasses import dataclass

from hexforge_toolchain import layer_precisions
from hexforge_toolchain.capabilities import PRECISIONS
from hexforge_toolchain.messages import LayerPrecision, Quantization
from hexforge_toolchain.mixing import precisions
from hexforge_toolchain.refining.simulation import Simulation
from hexforge_toolchain.rewrites.driver import Context


@dataclass(frozen=True)
class Simulated:
    simulation: Simulation
    # Those that rules may name. Each of the simulation's units is one.
    layers: list[layer_precisions.Layer]
    context: Context

    def mix(self, precision: str, rules: list[LayerPrecision]) -> precisions.Mix:
        planned = precisions.bits(self.context.settings.precision)
        widened = {name: "16a8w" for edge in self.simulation.edges if edge.bits > planned for name in edge.units}
        assigned = widened | layer_precisions.assign(self.layers, rules, PRECISIONS)
        return {name: assigned.get(name, precision) for name in self.simulation.units}

    def rules(self, mix: precisions.Mix, start: precisions.Mix) -> list[LayerPrecision]:
        """Few rules that make one mix of another, by name: each for the outermost module that has one precision."""
        index, found = layer_precisions.Index(self.layers), {}
        alike: dict[str, bool] = {}
        for layer in self.layers:
            if mix.get(layer.name) == start.get(layer.name):
                continue
            paths = [outer for module in layer.modules for outer in layer_precisions.enclosing(module)]
            # The starts of an ONNX node's name spell its modules a second time.
            for path in (*(path for path in paths if path and (path[0] != "/" or path in layer.modules)), layer.name):
                if path not in alike:
                    alike[path] = len({mix[name] for name in index.named(path) if name in mix}) == 1
                if alike[path]:
                    break
            found[path] = mix[layer.name]
        # A node's name may also be the start of others', or a module's.
        assigned = layer_precisions.assign(self.layers, _by_name(found), PRECISIONS)
        return _by_name(found | {name: own for name, own in mix.items() if assigned.get(name, own) != own})

    def report(self, wanted: Quantization) -> None:
        """Tells the step its multiply-adds, and of each rule that changes nothing."""
        counts, mix = Counter[str](), self.mix(wanted.precision, wanted.rules)
        for name, precision in mix.items():
            counts[precision] += self.simulation.units[name].multiply_adds
        self.context.step.multiply_adds.update(+counts)
        rounding = set()
        for edge in self.simulation.edges:
            # To move values with more bits than they have gains nothing.
            least = min(precisions.bits(mix[name]) for name in edge.units)
            rounding |= {name for name in edge.units if name not in edge.movers or precisions.bits(mix[name]) == least}
        weighted = {name for name, unit in self.simulation.units.items() if unit.multiply_adds}
        weighted.update(edge.owner for edge in self.simulation.edges if edge.most_bits < 16 or not edge.encodings)
        working = set()
        for name, rules in layer_precisions.covering(self.layers, wanted.rules).items():
            before, after = [wanted.precision, *(rule.precision for rule in rules)][-2:]
            if precisions.FLOAT in (before, after):
                changes = name in self.simulation.units
            else:
                changes = name in (weighted if precisions.bits(before) == precisions.bits(after) else rounding)
            if changes and before != after:
                working.add(rules[-1])
            elif changes:
                working.update(rules[:-1] if after != wanted.precision else ())
        if idle := [f"{rule.name or rule.operator}={rule.precision}" for rule in wanted.rules if rule not in working]:
            self.context.step.notice(
                "rule_changes_nothing",
                f"These layer precisions change nothing: {', '.join(idle[:8])}. What they cover has that precision "
                "anyway, follows another rule, has no weights for it to change, or only moves values.",
            )


def _by_name(found: dict[str, str]) -> list[LayerPrecision]:
    return [LayerPrecision(name, None, precision) for name, precision in sorted(found.items())]
