"""Ranks a quantized model's layers by their own error, and finds a few layer precisions that help."""

import dataclasses
from collections import defaultdict
from pathlib import Path

from hexforge_toolchain.messages import Json
from hexforge_toolchain.mixing import precisions, sources
from hexforge_toolchain.mixing.precisions import Mix
from hexforge_toolchain.mixing.study import Study, changed
from hexforge_toolchain.step import Step

_MOST_SHARES, _MOST_RULES = 30, 12
# In decibels: by which a remedy should hold the gates, and the least that it must gain if it does not.
_MARGIN, _LEAST_GAIN = 2.0, 1.0


def run(message: Json, inputs: Path, step: Step) -> Json:
    """For a v1.SearchTask, gives the `shares` and the `remedy` of a v1.LayerReport."""
    if not (study := Study.open(message, inputs, step)):
        return {}
    start = study.simulated.mix(study.given.precision, study.given.rules)
    study.refine(start)
    study.refine_ranges(start)
    found = study.find_sources(start)
    return {"shares": _shares(study, found), **_remedy(study, start, found)}


def _shares(study: Study, found: list[sources.Source]) -> list[Json]:
    total = sum(source.noise for source in found) or 1
    shares: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for source in found:
        shares[source.owner][source.is_of_weights] += source.noise / total
    ranked = sorted(shares.items(), key=lambda item: -sum(item[1]))[:_MOST_SHARES]
    units = study.simulated.simulation.units
    return [
        {"node": name, **dataclasses.asdict(units[name].origin), "valuesShare": values, "weightsShare": weights}
        for name, (values, weights) in ranked
        if values + weights
    ]


def _remedy(study: Study, start: Mix, found: list[sources.Source]) -> Json:
    before, simulated, given = study.figures(start), study.simulated, study.given
    if before.margin >= _MARGIN:
        return {}
    # Here the cost is that of typing.
    changes = sources.order(found, start, set(), lambda _, precision: precisions.rank(precision))

    def figures(count: int) -> tuple[float, float]:
        """With the rules as they would be pasted, after the job's own."""
        rules = given.rules + simulated.rules(changed(start, changes[:count]), start)
        return dataclasses.astuple(study.figures(simulated.mix(given.precision, rules)))

    count = 0
    while count < len(changes) and len(simulated.rules(changed(start, changes[: count + 1]), start)) <= _MOST_RULES:
        count += 1
    margin, sqnr_db = figures(count)
    if margin >= _MARGIN:
        count = study.fewest(lambda fewer: figures(fewer)[0] >= _MARGIN, 0, count)
        margin, sqnr_db = figures(count)
    helps = margin >= before.margin + _LEAST_GAIN
    rules = [rule.to_json() for rule in simulated.rules(changed(start, changes[:count]), start)] if helps else []
    return {"remedy": {"rules": rules, "sqnrDbBefore": before.sqnr_db, "sqnrDb": sqnr_db, "holds": margin >= 0}}
