"""Compiles and validates real models through the service, and prints each result: an SQNR or a diagnosis.

Run it from the root, as `python -m tests.bench.zoo FOLDER`. The folder keeps the models, the service's data and each
cell's job, so a second run does only what is missing. Remove a file in FOLDER/jobs to run that cell again.
"""

import argparse
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.service import Client, Service

Json = dict[str, Any]


@dataclass(frozen=True)
class Model:
    # Its function in zoo_models.
    key: str
    title: str
    hub_name: str
    precisions: tuple[str, ...] = ("fp16",)
    flags: tuple[str, ...] = ()


_BERT_SHAPES = tuple(f"--shape={name}=1x64" for name in ("input_ids", "attention_mask", "token_type_ids"))
# The cheapest first. They run from the last, so that all cores are busy to the end.
MODELS = (
    Model("minilm", "MiniLM (ONNX)", "Xenova/all-MiniLM-L6-v2", ("fp16", "16a8w"), _BERT_SHAPES),
    Model("e5", "e5-small", "intfloat/e5-small-v2", ("fp16", "16a8w")),
    Model("t5_encoder", "T5-small's encoder", "google-t5/t5-small", ("fp16", "16a8w")),
    Model("resnet50", "ResNet-50", "timm/resnet50.a1_in1k", ("fp16", "8a8w")),
    Model("distilbert", "DistilBERT", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", ("fp16", "16a8w")),
    Model("whisper_decoder", "Whisper-tiny's decoder", "openai/whisper-tiny"),
    Model("dinov2", "DINOv2-small", "facebook/dinov2-small", ("fp16", "16a8w")),
    Model("detr", "DETR", "facebook/detr-resnet-50"),
    Model("wav2vec2", "wav2vec2-base", "facebook/wav2vec2-base-960h"),
    Model("vit", "ViT-B/16", "google/vit-base-patch16-224", ("fp16", "16a8w")),
    Model("whisper", "Whisper-tiny's encoder", "openai/whisper-tiny", ("fp16", "16a8w")),
)


def exported(model: Model, folder: Path) -> Path:
    """The folder that holds the model and its samples."""
    done = folder / "models" / model.key
    if not done.exists():
        # It takes ten seconds to import.
        from tests.bench import zoo_models

        partial = done.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        getattr(zoo_models, model.key)(model.hub_name, partial)
        partial.rename(done)
    return done


def job_file(folder: Path, *words: str) -> Path:
    return folder / "jobs" / f"{'-'.join(words)}.json"


def submit(service: Client, path: Path, *arguments: object) -> None:
    """Keeps the job in `path`, unless it was cancelled or the service itself failed."""
    process = service.start_cli(*arguments, "--json")
    out, err = process.communicate()
    if process.returncode not in (0, 1) or json.loads(out)["state"] == "STATE_CANCELLED":
        raise subprocess.SubprocessError(f"{path.stem}: exit status {process.returncode}\n{out}\n{err}")
    path.parent.mkdir(exist_ok=True)
    path.write_text(out)


def run_cell(service: Client, folder: Path, model: Model, precision: str, soc: str) -> None:
    files = exported(model, folder)
    flags = ["--soc", soc, "--precision", precision, "--inputs", files / "held_out.npz", *model.flags]
    if precision != "fp16":
        flags += ["--calibration", files / "calibration.npz"]
    submit(
        service,
        job_file(folder, model.key, precision, soc),
        "compile",
        next(files.glob("model.*")),
        *flags,
        "--no-estimate",
    )


def run_every_soc(service: Client, folder: Path) -> None:
    from tests.support import models

    socs = ",".join(soc["name"] for soc in service.json("socs")["socs"])
    model = models.save_conv_net(folder / "small.pt2")
    flags = ["--soc", socs, "--precision", "8a8w", "--calibration", "random"]
    submit(service, job_file(folder, "every_soc"), "compile", model, *flags, "--no-estimate")


def cell(path: Path) -> Json:
    """What the table says of one job."""
    if not path.exists():
        return {}
    job = json.loads(path.read_text())
    (target,) = job["targets"]
    outputs = target.get("validation", {}).get("outputs", [])
    report = target.get("report", {})
    return {
        "sqnrDb": min((output["sqnrDb"] for output in outputs), default=None),
        "top1Agreement": outputs[0].get("top1Agreement") if outputs else None,
        "cause": target.get("diagnosis", {}).get("cause"),
        "summary": target.get("diagnosis", {}).get("summary"),
        "sizeBytes": int(report.get("sizeBytes", 0)),
        "partitions": report.get("partitions", 0),
        "fallbacks": [fallback["operator"] for fallback in report.get("fallbacks", [])],
    }


def cell_text(result: Json) -> str:
    sqnr = [f"{result['sqnrDb']:.1f} dB"] if result.get("sqnrDb") is not None else []
    cause = [f"`{result['cause']}`"] if result.get("cause") else []
    return ", ".join(sqnr + cause) or "not run"


def report(folder: Path, soc: str) -> str:
    """Gives the table in Markdown, and writes the same to `results.json`."""
    rows, lines = [], ["| Model | Precision | SQNR | Size | Partitions | Nodes on the CPU |", f"{'|---' * 6}|"]
    for model in MODELS:
        for precision in model.precisions:
            result = cell(job_file(folder, model.key, precision, soc))
            rows.append({"model": model.hub_name, "precision": precision, "soc": soc, **result})
            texts = [model.title, f"`{precision}`", cell_text(result)]
            if result.get("sizeBytes"):
                texts += [f"{result['sizeBytes'] / 1e6:.0f} MB", result["partitions"], len(result["fallbacks"])]
            lines.append(f"| {' | '.join(map(str, texts))} |")
    small = {}
    if (path := job_file(folder, "every_soc")).exists():
        small = {target["soc"]: target["state"] for target in json.loads(path.read_text())["targets"]}
        compiled = list(small.values()).count("STATE_SUCCEEDED")
        lines.append(f"\n{compiled} of {len(small)} SoCs compile a small `.pt2` at `8a8w`.")
    (folder / "results.json").write_text(json.dumps({"zoo": rows, "everySoc": small}, indent=2) + "\n")
    return "\n".join(lines)


def rewrite_page(page: Path, mark: str, table: str) -> None:
    text, count = re.subn(
        rf"(?s)(?<=<!-- {mark} -->\n).*(?=<!-- /{mark} -->)", lambda _: f"{table}\n", page.read_text()
    )
    if not count:
        raise SystemExit(f"{page} has no place for the table between <!-- {mark} --> and <!-- /{mark} -->")
    page.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="run only the jobs whose name holds this, such as vit-fp16")
    parser.add_argument("--soc", default="SM8650")
    parser.add_argument("--no-run", action="store_true", help="only report the jobs that have ended")
    parser.add_argument("--page", type=Path, help="a Markdown page whose table to rewrite")
    parser.add_argument("--step-memory", default="8G")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    def missing(*words: str) -> bool:
        path = job_file(folder, *words)
        return not options.no_run and options.only in path.stem and not path.exists()

    cells = [(model, each) for model in MODELS for each in model.precisions if missing(model.key, each, options.soc)]
    if cells or missing("every_soc"):
        for model in dict(cells):
            exported(model, folder)
        with Service(folder, worker=["--step-memory", options.step_memory], farm=None) as service:
            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                list(pool.map(lambda each: run_cell(service, folder, *each, options.soc), reversed(cells)))
            if missing("every_soc"):
                run_every_soc(service, folder)
    print(table := report(folder, options.soc))
    if options.page:
        rewrite_page(options.page, "zoo", table)


if __name__ == "__main__":
    main()
