"""Jobs in a real browser: from the form to the result, and finding them again."""

import hashlib
import json
import re
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from tests.device_farm.doubles import write_etdump
from tests.server.dashboard.browser import HOSTILE
from tests.support import models, onnx_models
from tests.support.service import BIN

LOGS = Path(__file__).parents[2] / "common/qnn/diagnosis/logs"
DROP = """([name, bytes]) => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([new Uint8Array(bytes)], name));
  return transfer;
}"""


def test_a_dropped_model_is_compiled_validated_downloaded_rerun_and_compared(tab, lab, tmp_path):
    page, name = tab.page, f"{HOSTILE}.onnx"
    model = onnx_models.save_fallback_net(tmp_path / "net.onnx")
    tab.link("Submit").click()
    tab.press("Submit job")
    expect(page.get_by_role("alert")).to_contain_text("Choose a model")
    dropped = page.evaluate_handle(DROP, [name, list(model.read_bytes())])
    page.get_by_text("Drop a .pt2").dispatch_event("drop", {"dataTransfer": dropped})
    page.get_by_label("Find a SoC").fill("8 gen 2")
    page.get_by_role("checkbox", name="SM8550").check()
    tab.field("precision").select_option("fp16")
    page.get_by_label("Least SQNR").fill("loud")
    tab.press("Submit job")
    expect(page.get_by_role("alert")).to_contain_text("“loud” is not a number of decibels")
    page.get_by_label("Least SQNR").fill(" 20 dB")
    tab.audit()
    tab.press("Submit job")

    tab.await_state("Succeeded")
    first = tab.shown_id()
    (target,) = lab.service.json("job", first)["targets"]
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    sqnr = f"{target['validation']['outputs'][0]['sqnrDb']:.1f} dB"
    expect(tab.card("Results")).to_contain_text(f"{sqnr} emulated")
    expect(tab.card("Accuracy")).to_contain_text(re.compile(f"emulated.*{sqnr}.*The gate is 20.0 dB"))
    expect(tab.card("Fallback operators")).to_contain_text("Shrink")
    tab.audit()
    artifact = target["artifacts"][0]
    _, saved = tab.download(tab.link(f"SM8550-{artifact['name']}"))
    assert hashlib.sha256(saved).hexdigest() == artifact["sha256"]

    tab.press("Rerun")
    expect(tab.card("Results")).to_contain_text("cache hit")
    tab.await_state("Succeeded")
    second = tab.shown_id()
    tab.link("Jobs").first.click()
    for job in first, second:
        page.get_by_label(f"Compare job {job}").check()
    tab.audit()
    tab.press("Compare")
    expect(page).to_have_url(f"{tab.origin}/compare?a={first}&b={second}")
    expect(tab.card("SM8550").get_by_role("row", name="Worst SQNR")).to_contain_text(f"{sqnr} emulated" * 2)
    tab.audit()

    tab.link("Overview").click()
    expect(page.get_by_text(re.compile(r"^[1-9]\d* of \d+ compiles$"))).to_be_visible()


def test_a_running_job_shows_its_log_live_and_then_its_diagnosis(tab, lab):
    page, storage = tab.page, lab.phone.storage
    (storage / "greeting").write_text("filler\n" * 3000 + f"\x1b[31m{HOSTILE}\x1b[0m\n")
    (storage / "failure").write_text((LOGS / "dsp_memory_exhausted.1.log").read_text() + "after\n" * 200)
    script = "cat $tmp/greeting; until [ -e $tmp/go ]; do sleep 0.2; done; cat $tmp/failure; exit 1"
    (storage / "before").write_text(script)
    try:
        job = lab.validate("SM8650", lab.phone.serial, "--no-wait")
        tab.open(f"/jobs/{job['id']}")
        expect(tab.card("Log").get_by_text(HOSTILE, exact=True)).to_be_visible()
        tab.await_state("Running")
        assert page.locator(".line").count() < 200
        tab.link("Devices").click()
        tab.card(lab.phone.serial).get_by_role("link", name="relu.pt2").click()
        expect(tab.card("Log").get_by_text(HOSTILE, exact=True)).to_be_visible()
        (storage / "go").touch()
        tab.await_state("Failed")
    finally:
        (storage / "go").touch()
        (storage / "before").unlink()

    diagnosis = lab.service.json("job", job["id"])["targets"][0]["diagnosis"]
    assert diagnosis["cause"] == "dsp_memory_exhausted"
    first = page.get_by_role("main").get_by_role("region").first
    for text in diagnosis["summary"], diagnosis["fix"], diagnosis["evidence"][0]["text"]:
        expect(first).to_contain_text(text.replace("`", ""))
    expect(page.locator(".line.cause").first).to_contain_text("fastrpc memory map")
    expect(page.locator(".line.noise").first).to_contain_text("Alloc2")
    tab.audit()
    assert (storage / "greeting").read_bytes() in tab.download(page.get_by_label("Save the log"))[1]

    rows = page.get_by_role("table", name="Jobs").locator("tbody tr")
    tab.link(diagnosis["cause"]).click()
    expect(rows).to_contain_text([job["id"]])

    # Other tests' failures may keep this one from the ten commonest.
    tab.link("Overview").click()
    cause, example = (tab.card("Top causes of failure").get_by_role("link").nth(index) for index in (0, 1))
    latest = example.get_attribute("href").removeprefix("/jobs/")
    tab.audit()
    cause.click()
    expect(rows).to_contain_text([latest])


def test_a_phones_profile_has_its_latency_and_its_costliest_operator_first(tab, lab):
    (lab.phone.storage / "times").write_text("".join(f"{ms:f}\n" for ms in (40, 9, 3, 1, 2, 14, 4)))
    write_etdump(lab.phone.storage / "etdump", 120, [77], {"cheap:OpId_1 (cycles)": 1000, "dear:OpId_2 (cycles)": 3000})
    job = lab.validate("SM8650", lab.phone.serial, "--iterations", 5, "--warm-up", 2)
    tab.open(f"/jobs/{job['id']}")
    latency = tab.card("Latency")
    expect(latency).to_contain_text(re.compile("Median3.00 ms.*First run40.00 ms.*Load120 ms"))
    expect(latency).not_to_contain_text("emulated")
    latency.get_by_role("application").focus()
    expect(latency.get_by_role("status")).to_have_text("1.00 ms to 3.17 ms: 3 inferences")
    expect(tab.card("Costliest operators").locator("tbody tr")).to_have_text(["dear3,000 75%", "cheap1,000 25%"])
    tab.audit()


def test_a_missed_gate_shows_each_layer_and_the_first_bad_one(tab, lab, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=81)
    job = lab.service.json("compile", model, "--soc", "SM8550", "--min-sqnr", 150, "--debug-accuracy", status=1)
    report = job["targets"][0]["layers"]
    tab.open(f"/jobs/{job['id']}")
    layers = tab.card("Accuracy by layer")
    expect(layers.locator("tbody tr")).to_have_count(len(report["layers"]))
    expect(layers.locator(".chosen").get_by_title(report["firstBadNode"])).to_be_visible()
    expect(layers.locator(".recharts-line-dot")).to_have_count(len(report["layers"]))
    expect(tab.card("Diagnosis SM8550")).to_contain_text("emulated")
    tab.page.get_by_role("radio", name="Error").click()
    last = tab.card("Model").get_by_role("row", name="head")
    expect(last).to_contain_text(f"{report['layers'][-1]['sqnrDb']:.1f} dB")
    expect(last).to_have_class("tone-bad")
    assert tab.download(tab.card("Downloads").get_by_role("link").first)[0] == "SM8550-net_ctx.onnx.failed"
    expect(tab.card("Downloads").get_by_role("link")).to_have_text([re.compile(r"\.failed$")] * 4)
    tab.audit()


def test_the_shown_command_submits_the_same_job(tab, lab, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / f"-{HOSTILE}.onnx", batch="n")
    other = onnx_models.save_conv_net(tmp_path / "other one.onnx", batch="n")
    lab.service.cli("compile", lab.model, "--soc", "SM8650", "-o", tmp_path)
    binary = (tmp_path / "SM8650/relu.pte").rename(tmp_path / "relu.pte")
    common = ["--priority=-5", "--timeout", "1h", "--no-cache"]
    compiling = ["compile", model, "--graph", f"b={other}", "--shape", "b:x=2x3x16x16", "--soc", "sm8650,SM8550"]
    compiling += [
        "--min-sqnr=0",
        "--precision",
        "8a8w",
        "--op-precision",
        "Conv=16a8w",
        "--no-htp-fold-relu",
        "--htp-dlbc",
    ]
    compiling += ["--calibration", "random", "--calibration", "b:random", "--min-agreement", "57%"]
    compiling += ["--htp-optimization-level", 0, "--htp-performance-mode", "low_balanced", "--require-npu"]
    environment = {**lab.service.environment, "PATH": f"{BIN}:{lab.service.environment['PATH']}"}
    on_a_farm = ["--on", "nowhere", "--rounds", 2]
    plain = ["compile", other, "--soc", "SM8650", "--shape", "x=1x3x16x16"]
    others = [[*plain, "--no-validate"], [*plain, "--min-sqnr", 30], [*plain, "--validate"]]
    for arguments in [*compiling, *on_a_farm], ["run", binary, "--method", "forward", *on_a_farm], *others:
        sent = lab.service.cli(*arguments, *common, "--label", f"note={HOSTILE}", "--no-wait", "--json", status=None)
        assert sent.stdout, sent.stderr
        job = json.loads(sent.stdout)
        tab.open(f"/jobs/{job['id']}")
        command = tab.card("Repeat it").locator("code").text_content()
        shell = [*lab.rig.prefix, "sh", "-c", f"{command} --no-wait >/dev/null"]
        done = subprocess.run(shell, cwd=tmp_path, env=environment, capture_output=True, text=True)
        again = lab.service.json("jobs")["jobs"][0]
        assert again["id"] != job["id"], done.stderr
        for field in arguments[0], "priority", "timeout", "noCache", "labels", "toolchain":
            assert again[field] == job[field]
        for each in job, again:
            lab.service.cli("cancel", each["id"])


def test_the_list_is_live_and_its_search_filters_and_pages_are_in_the_url(tab, lab, tmp_path):
    page = tab.page
    (tmp_path / "paged.onnx").write_text("No model, so its jobs fail at once")
    rows = page.get_by_role("table", name="Jobs").locator("tbody tr")
    tab.link("Jobs").click()
    page.get_by_label("Search").wait_for()
    page.keyboard.press("/")
    page.keyboard.type("PAGED")
    expect(page.get_by_text("No job matches")).to_be_visible()
    for soc in ["SM8750"] * 51 + ["SM8450"]:
        lab.service.cli("compile", tmp_path / "paged.onnx", "--soc", soc, "--submitter", HOSTILE, status=2)
    expect(rows.first).to_contain_text("SM8450")
    expect(rows).to_have_count(50)
    tab.press("Next page")
    expect(rows).to_have_count(2)
    page.reload()
    expect(rows).to_have_count(2)
    page.get_by_label("SoC", exact=True).select_option("SM8450")
    expect(rows).to_have_count(1)
    tab.link(HOSTILE).click()
    page.get_by_role("radio", name="Succeeded").click()
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.get_by_role("radio", name="Failed").click()
    page.reload()
    expect(rows).to_have_count(1)
    expect(tab.link(f"By {HOSTILE}")).to_be_visible()

    tab.open("/jobs/none")
    expect(page.get_by_role("alert")).to_contain_text("none")
    tab.forgive("status of 404")


def test_a_search_finds_the_precision_cause_and_soc_number_that_a_row_shows(tab, lab, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "sought.onnx", batch="n")
    (broken := tmp_path / "sought-too.onnx").write_text("No model")
    wanted = lab.service.json("compile", model, "--soc", "SM8650", "--precision", "8a8w", status=2)["id"]
    other = lab.service.json("compile", broken, "--soc", "SM8550", status=2)["id"]
    rows = tab.page.get_by_role("table", name="Jobs").locator("tbody tr")
    for word in "8a8w", "dynamic_shape", "8650":
        tab.open("/jobs?q=sought")
        expect(rows).to_contain_text([other, wanted])
        tab.page.get_by_label("Search").fill(f"sought {word}")
        expect(rows).to_have_text([re.compile(f"{wanted}.*{word}")])


def test_a_comparison_tells_apart_samples_of_one_name(tab, lab, tmp_path):
    model, jobs, digests = onnx_models.save_conv_net(tmp_path / "net.onnx", batch="n"), [], []
    for seed in 1, 2:
        samples = models.save_conv_net_samples(tmp_path / "calib.npz", seed=seed)
        digests.append(hashlib.sha256(samples.read_bytes()).hexdigest()[:12])
        flags = ["--soc", "SM8550", "--precision", "8a8w", "--calibration", samples]
        jobs.append(lab.service.json("compile", model, *flags, status=2)["id"])
    tab.open(f"/compare?a={jobs[0]}&b={jobs[1]}")
    differing = tab.card("Requests").get_by_role("row").filter(has_text="differs")
    expect(differing).to_have_text([re.compile(f"Calibration samples.*{digests[0]}.*{digests[1]}")])


def test_the_downloads_of_two_socs_have_names_of_their_own(tab, lab, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=82)
    job = lab.service.json("compile", model, "--soc", "SM8550,SM8750", "--no-estimate", "--no-validate")
    for target in job["targets"]:
        tab.open(f"/jobs/{job['id']}?soc={target['soc']}")
        name, saved = tab.download(tab.card("Downloads").get_by_role("link").first)
        assert name == f"{target['soc']}-net_ctx.onnx"
        assert hashlib.sha256(saved).hexdigest() == target["artifacts"][0]["sha256"]
