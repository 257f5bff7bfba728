"""The figures of the jobs that have ended, in Markdown."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from tests.bench.quantizing import cells

Json = dict[str, Any]
_HEADINGS = ("Model", "Way", "At `8a8w`", "Task's metric", "SQNR", "Size", "Building", "Checking")
_CHECKS = ("REFERENCE", "SIMULATE", "RUN", "CHECK", "REPAIR")


def markdown(folder: Path) -> str:
    rows = [list(_HEADINGS), ["---"] * len(_HEADINGS)]
    for model in cells.MODELS:
        for way in model.ways:
            path = cells.job_file(folder, model, way)
            name = f"{way}, `{model.precision}`" if way in (cells.PLAIN, cells.DEFAULT) else way
            peer = folder / "models" / model.key / "aimet/figures.json" if way == cells.AIMET else None
            figures = _figures(json.loads(path.read_text()), peer) if path.exists() else ["", "not run"]
            rows.append([model.title if way == model.ways[0] else "", name, *figures])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _figures(job: Json, peer: Path | None) -> list[str]:
    (target,), aimet = job["targets"], json.loads(peer.read_text()) if peer else {}
    report, outputs = target.get("report", {}), target.get("validation", {}).get("outputs", [])
    counts = {precision: int(count) for precision, count in report.get("multiplyAdds", {}).items()}
    share = f"{counts.get('8a8w', 0) / sum(counts.values()):.0%}" if counts else ""
    checks = [step for step in job["steps"] if step["kind"].removeprefix("STEP_KIND_") in _CHECKS]
    building = _seconds([step for step in job["steps"] if step not in checks]) + aimet.get("seconds", 0)
    sqnr = [f"{min(output['sqnrDb'] for output in outputs):.1f} dB"] if outputs else []
    cause = [f"`{target['diagnosis']['cause']}`"] if "diagnosis" in target else []
    return [
        f"{100 - aimet['percentWidened']}% of the layers" if aimet else share,
        _metric(target, outputs) + (f"; AIMET simulates {aimet['simulatedAgreement']:.0%}" if aimet else ""),
        ", ".join(sqnr + cause),
        f"{int(report['sizeBytes']) / 1e6:.3g} MB" if report else "",
        f"{building:.0f} s",
        f"{_seconds(checks):.0f} s",
    ]


def _seconds(steps: list[Json]) -> float:
    ran = [[datetime.fromisoformat(step[key]) for key in ("startTime", "endTime")] for step in steps if _ran(step)]
    return sum((end - start).total_seconds() for start, end in ran)


def _ran(step: Json) -> bool:
    return "startTime" in step and "endTime" in step


def _metric(target: Json, outputs: list[Json]) -> str:
    if text := target.get("perplexity"):
        change = f"{text['increasePercent']:+.1f}% {_interval(text['interval'], '.1f')}"
        return f"perplexity {text['perplexity']:.2f} for {text['floatPerplexity']:.2f}: {change}"
    for output in outputs:
        if labels := output.get("accuracy"):
            drop = f"drop {labels['floatPercent'] - labels['percent']:.1f} {_interval(labels['dropInterval'], '.1f')}"
            return f"{labels['percent']:.1f}% right for {labels['floatPercent']:.1f}%: {drop}"
        if "top1Agreement" in output:
            return f"top-1 agreement {output['top1Agreement']:.0%} {_interval(output['agreementInterval'], '.0%')}"
    cosines = [output for output in outputs if "meanCosine" in output]
    worst = min(cosines, key=lambda output: output["meanCosine"], default=None)
    return f"cosine {worst['meanCosine']:.4f} ({worst['cosineInterval']['count']} samples)" if worst else ""


def _interval(interval: Json, form: str) -> str:
    return f"({interval['low']:{form}} to {interval['high']:{form}}, of {interval['count']})"
