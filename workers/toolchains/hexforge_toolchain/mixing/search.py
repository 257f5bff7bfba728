"""Finds the cheapest mixes of precisions that hold a job's gates."""

from pathlib import Path

from hexforge_toolchain import layer_precisions
from hexforge_toolchain.messages import Json
from hexforge_toolchain.mixing import precisions, sources
from hexforge_toolchain.mixing.precisions import Mix
from hexforge_toolchain.mixing.study import Figures, Study, changed
from hexforge_toolchain.step import Step

_CHEAPEST = "8a8w"
# Other samples and the NPU's own rounding both cost a little, so each mix holds the gates by one of these, in decibels.
_MARGINS = (1.0, 4.0, 9.0)


def run(message: Json, inputs: Path, step: Step) -> Json:
    """Does a v1.SearchTask, and returns its v1.SearchReport."""
    study = Study.open(message, inputs, step, may_narrow=True)
    if not study:
        step.notice("search_incomplete", "Only whole precisions are tried, as the model updates its own buffers.")
        return {}
    recipes = [_recipe(study, mix) for mix in _mixes(study)]
    if not study.is_whole:
        step.notice("search_incomplete", "The search was cut short. With more --search-time it may find a cheaper mix.")
    return {"mixes": [recipe for number, recipe in enumerate(recipes) if recipe not in recipes[:number]]}


def _mixes(study: Study) -> list[Mix]:
    simulated, units = study.simulated, study.simulated.simulation.units
    start = simulated.mix(_CHEAPEST, study.given.rules)
    pinned = set(layer_precisions.covering(simulated.layers, study.given.rules))
    study.refine(start)
    found = study.find_sources(start)
    found += study.sources_left(found)
    changes = sources.order(found, start, pinned, lambda name, own: precisions.cost(units[name], own))
    if erratic := sorted(name for name in study.erratic_units() - pinned if start[name] == _CHEAPEST):
        changes.insert(0, dict.fromkeys(erratic, "16a8w"))

    tried: dict[int, Figures] = {}

    def figures(count: int) -> Figures:
        if count in tried:
            return tried[count]
        own = tried[count] = study.figures(mix := changed(start, changes[:count]))
        cheap = sum(unit.multiply_adds for name, unit in units.items() if mix[name] == _CHEAPEST)
        share = cheap / max(1, sum(unit.multiply_adds for unit in units.values()))
        text = f"{share:.0%} of the multiply-adds at {_CHEAPEST} simulate to {own.sqnr_db:.1f} dB"
        study.step.set_stage(f"trying mixes: {text}")
        print(f"[hexforge] {count} changes: {text}, a margin of {own.margin:.1f} dB", flush=True)
        return own

    def fewest(margin: float, low: int) -> int:
        """The widest mix, if none holds."""
        if figures(low).margin >= margin:
            return low
        if figures(len(changes)).margin < margin:
            return len(changes)
        # There may be no time left to try any other.
        high = min(count for count, own in tried.items() if count > low and own.margin >= margin)
        low = max(count for count in tried if count < high)
        return study.fewest(lambda count: figures(count).margin >= margin, low, high)

    # Whether to clip shows only in a mix that keeps the signal.
    if study.refine_ranges(changed(start, changes[: fewest(_MARGINS[0], 0)])):
        tried.clear()
    counts = [0] if figures(0).margin >= 0 else []
    for margin in _MARGINS:
        counts.append(fewest(margin, counts[-1] if counts else 0))
    # The whole precisions that the server goes on with are as good as the widest mix.
    return [changed(start, changes[:count]) for count in counts if count < len(changes) or not counts[0] or pinned]


def _recipe(study: Study, mix: Mix) -> Json:
    """A v1.Recipe."""
    whole = set(mix.values())
    precision = whole.pop() if len(whole) == 1 and not study.given.rules else study.given.precision
    rules = study.simulated.rules(mix, dict.fromkeys(mix, precision))
    return {"precision": precision, "layerPrecisions": [rule.to_json() for rule in rules]}
