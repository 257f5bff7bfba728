"""Compiles a case with the command line, as it is by default and as the vendor would, and judges both binaries."""

import json
import shutil
from concurrent.futures.process import BrokenProcessPool

from tests.bench.coverage import isolation, judge

SOC = "SM8650"
ON_NPU, WITH_CPU, REFUSED, WRONG = "on the NPU", "with CPU nodes", "refused", "wrong"
OUTCOMES = (ON_NPU, WITH_CPU, REFUSED, WRONG)


def result(service, case, scratch):
    ours = _side(service, case, scratch)
    same_compile = ours["outcome"] != REFUSED and not ours["repairs"]
    vendors = ours if same_compile else _side(service, case, scratch, "--no-repair", "--no-validate")
    return {"operators": case.operators, "ours": ours, "vendor": vendors}


def _side(service, case, scratch, *flags):
    precision = case.suite.precision
    if precision != "fp16":
        flags += ("--precision", precision, "--calibration", case.model.with_suffix(".calibration.npz"))
    shutil.rmtree(scratch, ignore_errors=True)
    done = service.cli(
        "compile", case.model, "--soc", SOC, *flags, "--no-estimate", "-o", scratch, "--json", status=None
    )
    if done.returncode not in (0, 1, 2) or not done.stdout:
        # That says nothing of the model, so the next run tries it again.
        raise RuntimeError(f"exit status {done.returncode}: {done.stderr[-500:]}")
    job = json.loads(done.stdout)
    (target,) = job["targets"]
    report = target.get("report") or {}
    side = {"repairs": [repair["name"] for repair in report.get("repairs", [])], "belowGate": False}
    if done.returncode:
        diagnosis = (job.get("problems") or [target.get("diagnosis")])[0]
        return {**side, "outcome": REFUSED, "cause": diagnosis["cause"], "summary": diagnosis["summary"]}
    try:
        score = isolation.call(judge.run, scratch / SOC / report["binary"], case.model)
    except BrokenProcessPool:
        return {**side, "outcome": WRONG, "cause": "it crashes or hangs", "belowGate": True}
    except ImportError:
        raise
    except Exception as error:
        return {**side, "outcome": WRONG, "cause": str(error).partition("\n")[0][:100], "belowGate": True}
    if not score.reaches(judge.RIGHT):
        return {**side, "outcome": WRONG, "cause": str(score), "belowGate": not score.reaches(judge.gate(precision))}
    on_cpu = sorted({fallback["operator"] for fallback in report.get("fallbacks", [])})
    return {**side, "outcome": WITH_CPU if on_cpu else ON_NPU, "cause": ", ".join(on_cpu) or str(score)}
