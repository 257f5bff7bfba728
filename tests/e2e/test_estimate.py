"""The estimate of latency, from the real compiler."""

import json

import torch

from tests.support import models, onnx_models
from tests.support.service import Service, wait_for


def save_wide(path, channels):
    torch.manual_seed(channels)
    body, signature = "y = Conv(x, w)", f"(float[1, 32, 64, 64] x) => (float[1, {channels}, 62, 62] y)"
    return onnx_models.save(path, signature, body, {"w": (channels, 32, 3, 3)}, seed=channels)


def estimates(job):
    return [target["report"]["estimate"] for target in job["targets"]]


def steps(job, kind):
    return [step for step in job["steps"] if step["kind"] == f"STEP_KIND_{kind}"]


def test_socs_share_one_estimate_which_is_cached_and_never_a_latency(service, conv_net, tmp_path):
    flags = ["compile", conv_net, "--soc", "SM8450,SM8750,SA8295"]
    job = service.json(*flags, "-o", tmp_path)
    old, new, unknown = estimates(job)
    assert len(steps(job, "ESTIMATE")) == 1 and old["cycles"] == new["cycles"] == unknown["cycles"]
    assert 0 < new["lowMs"] < new["latencyMs"] < new["highMs"] and "Galaxy S25" in new["basis"]
    assert "latencyMs" not in unknown and "no fp16 times for SA8295" in unknown["withheld"]
    assert not any(target["profiles"] for target in job["targets"])
    costs = json.loads((tmp_path / "SM8750/net.pte.costs.json").read_text())
    assert sum(layer["multiplyAdds"] for layer in costs["layers"]) == 14 * 14 * 16 * 27 + 6 * 6 * 32 * 144 + 320

    again = service.cli(*flags)
    assert "estimate: cache hit" in again.stderr and "; not measured" in again.stdout
    without = service.json(*flags, "--no-estimate", "-o", tmp_path)
    assert not steps(without, "ESTIMATE") and "estimate" not in without["targets"][0]["report"]
    assert not (tmp_path / "SM8750/net.pte.costs.json").exists()


def test_diff_and_run_compare_the_estimates_of_two_binaries(service, tmp_path):
    cycles = []
    for name, channels in ("thin", 33), ("wide", 513):
        job = service.json("compile", save_wide(tmp_path / f"{name}.onnx", channels), "--soc", "SM8650", "-o", tmp_path)
        cycles += [int(each["cycles"]) for each in estimates(job)]
    thin, wide = (tmp_path / f"SM8650/{name}_ctx.onnx" for name in ("thin", "wide"))
    growth = f"{100 * (cycles[1] / cycles[0] - 1):+.1f}% cycles against the first"
    assert cycles[1] > 3 * cycles[0] and growth in service.cli("diff", thin, wide, status=1).stdout

    again = service.json("compile", tmp_path / "thin.onnx", "--soc", "SM8650", "--htp-vtcm-mb", 2, "-o", tmp_path / "b")
    (target,) = service.json("run", thin, "--against", tmp_path / "b/SM8650/thin_ctx.onnx", "--on", "emulator")[
        "targets"
    ]
    assert [each["cycles"] for each in target["estimates"]] == [str(cycles[0]), estimates(again)[0]["cycles"]]


def test_a_suite_gates_on_cycles_and_a_baseline_flags_their_growth(service, tmp_path):
    suite = tmp_path / "suite.yaml"

    def cell(channels, gates, *flags, status=0):
        save_wide(tmp_path / "net.onnx", channels)
        suite.write_text(
            f"socs: SM8650\nmodels: net.onnx\nvalidate: false\ntolerances: {{size_percent: 1000}}\n{gates}"
        )
        return service.json("batch", suite, *flags, status=status)["cells"][0]

    limit = 2 * cell(34, "", "--save-baseline", "cycles")["measurements"]["estimatedCycles"]
    grown = cell(258, "", "--baseline", "cycles", status=1)
    assert grown["verdict"] == "VERDICT_WORSE" and "Estimate rose from" in grown["summary"]
    assert "latencyMs" not in grown["measurements"]
    assert cell(34, f"gates: {{max_estimated_cycles: {limit}}}")["outcome"] == "OUTCOME_PASSED"
    assert "is above the gate" in cell(258, f"gates: {{max_estimated_cycles: {limit}}}", status=1)["summary"]


def test_the_binary_is_saved_and_stays_good_while_its_estimate_waits(tmp_path):
    model = models.save_conv_net(tmp_path / "net.pt2")
    flags = ["compile", model, "--soc", "SM8650", "--no-validate"]
    with Service(tmp_path, worker=["--slots", 1], farm=None) as service:
        service.cli(*flags, "--no-estimate")
        service.stop("worker")
        waiting = service.start_cli(*flags, "-o", tmp_path / "out", "--json")
        wait_for((tmp_path / "out/SM8650/net.pte").exists, "the binary")
        job = service.json("jobs")["jobs"][0]
        assert (job["state"], job["targets"][0]["state"]) == ("STATE_RUNNING", "STATE_SUCCEEDED")
        service.cli("cancel", job["id"], status=None)
        ended = [json.loads(service.finish_cli(waiting).stdout), service.json(*flags, "--timeout", "1s")]
    assert [each["state"] for each in ended] == ["STATE_SUCCEEDED"] * 2
    assert all("has not ended" in estimates(each)[0]["withheld"] for each in ended)
