"""The form in a real browser: submitting, reading, changing and submitting again."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.server.dashboard.browser import HOSTILE
from tests.support import language_models, models, onnx_models

# They concern the terminal, or the page does without them.
NOT_FOR_A_FORM = {"help", "json", "config", "verbose", "output", "no-wait", "request-id", "junit", "markdown"}
# The form has a list of SoCs, and roles for files.
NOT_FIELDS = {"soc", "graph", "inputs", "tokenizer", "recipe", "encodings", "model", "against", "params"}


@pytest.fixture
def dynamic(tmp_path):
    """Without a shape, its jobs fail at once."""
    return onnx_models.save_conv_net(tmp_path / "dynamic.onnx", batch="n", seed=2101)


def start(tab, *files):
    tab.open("/submit?soc=SM8550")
    tab.choose(*files)


def jobs_labelled(service, label):
    return service.json("jobs", "--label", label)["jobs"]


@pytest.mark.parametrize(
    ("command", "kind"),
    [("compile", "compile"), ("tune", "compile"), ("llm", "llm"), ("run", "run"), ("batch", "suite")],
)
def test_every_flag_of_a_command_has_a_field(tab, lab, command, kind):
    flags = set(
        re.findall(r"^ +(?:-\w,\s*)?--(?:\[no-\])?([a-z][\w-]*)", lab.service.cli(command, "--help").stdout, re.M)
    )
    assert "timeout" in flags
    tab.open(f"/submit?kind={kind}")
    if kind == "compile":
        tab.field("precision").select_option("tune" if command == "tune" else "auto")
    tab.field("timeout")
    shown = {text.removeprefix("--") for text in tab.page.locator("form label code").all_text_contents()}
    assert flags - shown - NOT_FOR_A_FORM - NOT_FIELDS == ({"calibration"} if kind == "llm" else set())
    tab.audit()


def test_a_job_that_is_opened_in_the_form_and_left_alone_is_submitted_as_it_was(tab, lab, dynamic, tmp_path):
    other = onnx_models.save_conv_net(tmp_path / f"{HOSTILE}.onnx", batch="n")
    samples = models.save_conv_net_samples(tmp_path / "samples.npz")
    (recipe := tmp_path / "net.recipe.toml").write_text('precision = "16a8w"\n')
    language_models.save_model(tmp_path / "tiny")
    lab.service.cli("compile", lab.model, "--soc", "SM8650", "-o", tmp_path)
    binary = tmp_path / "SM8650/relu.pte"
    everything = f"""--soc SM8650,SM8550 --precision 8a8w --op-precision Conv=16a8w --calibration {samples}
        --calibration b:random --inputs b:{samples} --shape x=1x3x16x16:float32 --shape x=2x3x16x16 --min-sqnr 0
        --min-agreement 57% --min-cosine 0.5 --max-accuracy-drop 2 --debug-accuracy --validate --on lab --rounds 2
        --quantize-io --int32-io --channels-last x --pixels x --mean 0.4,0.5,0.6 --std 0.2,0.2,0.3 --resize 20
        --backend htp --online-prepare --direct --one-binary --require-npu --no-estimate --repair-time 90s
        --htp-performance-mode low_balanced --htp-vtcm-mb 4 --htp-optimization-level 0 --htp-dlbc --htp-weight-sharing
        --htp-shared-spill-fill --htp-slc-allocator --htp-graph-splitting --no-htp-conv-hmx --no-htp-fold-relu
        --lpai-fps 2 --lpai-ftrt-ratio 3 --lpai-non-real-time --lpai-hard-affinity --lpai-core-selection 1
        --qnn-version 2.51""".split()
    one = [dynamic, "--soc", "SM8550"]
    llm = ["--soc", "SM8650", "--mode", "kv", "--prefill-len", 8, "--context-len", 24, "--precision", "16a8w"]
    commands = [
        ["compile", dynamic, "--graph", f"b={other}", "--layer-precision", "it's a name=16a8w", *everything],
        ["compile", *one, "--no-validate", "--no-repair", "--recipe", recipe, "--calibration", "random"],
        ["compile", *one, "--precision", "auto", "--search-time", "1m", "--calibration", samples, "--profile"],
        ["tune", *one, "--precision", "8a8w,16a8w", "--stop-early", "--calibration", samples, "--min-sqnr", 30],
        ["run", binary, "--against", binary, "--model", dynamic, "--inputs", samples, "--on", "lab", "--warm-up", 2],
        ["run", binary, "--model", tmp_path / "tiny", "--prompt", "- Why?\nSay 'so'.", "--min-agreement", "100%"],
        ["llm", tmp_path / "tiny", *llm, "--shards", 1, "--max-new-tokens", 3, "--min-agreement", 0],
    ]
    common = ["--priority=-5", "--timeout", "1h", "--no-cache", "--label", f"note={HOSTILE}", "--no-wait", "--json"]
    for command in commands:
        sent = lab.service.cli(*command, *common, status=None)
        assert sent.stdout, sent.stderr
        job = json.loads(sent.stdout)
        assert job["problems"], "it would keep the worker busy"
        tab.open(f"/jobs/{job['id']}")
        tab.press("Edit and resubmit")
        again = tab.submit()
        assert again["id"] != job["id"]
        for field in command[0].replace("tune", "compile"), "priority", "timeout", "noCache", "labels", "qnnVersion":
            assert again[field] == job[field]


def test_a_fix_is_a_button_that_changes_the_job_and_keeps_its_files(tab, lab, dynamic):
    flags = ["--soc", "SM8550", "--no-estimate", "--quantize-io"]
    tab.open(f"/jobs/{lab.service.json('compile', dynamic, *flags, status=2)['id']}")
    tab.audit()
    tab.press("Apply --shape x=1x3x16x16")
    expect(tab.field("shape")).to_have_value("x=1x3x16x16")
    expect(tab.page.locator(".marked")).to_contain_text(["--shape"])
    expect(tab.page.get_by_label("Integers in place of floats")).to_be_visible()
    tab.audit()
    assert "--precision" in tab.submit()["problems"][0]["fix"]
    tab.press("Change --precision")
    tab.field("quantize-io").uncheck()
    tab.submit()
    tab.await_state("Succeeded")


def test_a_fix_that_widens_layers_applies_all_its_rules_at_once(tab, lab, tmp_path):
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=2104)
    flags = ["--precision", "8a8w", "--calibration", models.save_conv_net_samples(tmp_path / "c.npz", count=16)]
    job = lab.service.json("compile", model, "--soc", "SM8550", *flags, "--min-sqnr", 46, "--debug-accuracy", status=1)
    rules = job["targets"][0]["layers"]["remedy"]["rules"]
    assert rules
    tab.open(f"/jobs/{job['id']}")
    tab.page.get_by_role("button", name="Apply --layer-precision").click()
    again = tab.submit()
    lab.service.cli("cancel", again["id"])
    assert again["compile"]["options"]["layerPrecisions"] == rules
    assert again["compile"]["graphs"] == job["compile"]["graphs"]


def test_a_fix_that_says_to_drop_a_flag_drops_it(tab, lab, tmp_path):
    model = onnx_models.save_fallback_net(tmp_path / "net.onnx")
    job = lab.service.json("compile", model, "--soc", "SM8550", "--no-estimate", "--require-npu", status=1)
    tab.open(f"/jobs/{job['id']}")
    tab.press("Drop --require-npu")
    assert not tab.submit()["compile"]["requireNpu"]
    tab.await_state("Succeeded")


def test_a_file_that_the_server_has_lost_is_asked_for_again(tab, lab, tmp_path):
    (model := tmp_path / "lost.onnx").write_text("Evicted, and no model")
    job = lab.service.json("compile", model, "--soc", "SM8550", status=2)
    digest = job["compile"]["graphs"][0]["model"]["sha256"]
    tab.open(f"/jobs/{job['id']}")
    tab.press("Edit and resubmit")
    tab.page.route("**/FindMissingBlobs", lambda route: route.fulfill(json={"missing": [{"sha256": digest}]}), times=1)
    tab.press("Submit job")
    expect(tab.page.get_by_role("alert")).to_contain_text("has lost.onnx. Choose it again")
    tab.choose(model)
    assert tab.submit()["compile"] == job["compile"]


def test_the_form_outlasts_back_and_a_reload_until_it_is_cleared_or_its_user_signs_out(tab, dynamic):
    page = tab.page
    start(tab, dynamic)
    tab.field("min-sqnr").fill("31")
    expect(tab.card("Files")).to_contain_text("uploaded")
    page.reload()
    first = tab.submit()
    assert first["compile"]["graphs"][0]["model"]["name"] == "dynamic.onnx"
    assert (first["compile"]["socs"], first["compile"]["validation"]["minSqnrDb"]) == (["SM8550"], 31)
    page.go_back()
    second = tab.submit()
    assert second["id"] != first["id"] and second["compile"] == first["compile"]
    page.go_back()
    tab.press("Clear the form")
    expect(tab.role_of("dynamic.onnx")).to_be_hidden()
    tab.field("min-sqnr").fill("32")
    tab.press("Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    tab.sign_in()
    tab.link("Submit").click()
    expect(tab.field("min-sqnr")).to_have_value("")


def test_shapes_are_taken_as_a_fix_or_python_writes_them(tab, dynamic):
    start(tab, dynamic)
    for typed, complaint in ("x=2x0", "“x=2x0” is not a shape"), ("--shaep x=2", "no field of this form takes --shaep"):
        tab.field("shape").fill(typed)
        tab.press("Submit job")
        expect(tab.page.get_by_role("alert")).to_contain_text(complaint)
    shape = {"name": "input", "dims": ["2", "3", "32", "32"], "dtype": ""}
    ids = {"name": "ids", "dims": ["1", "8"], "dtype": "int64"}
    for typed, shapes, precision in [
        ("--shape input=2x3x32x32", [shape], ""),
        ("input = [2, 3, 32, 32], ids=(1, 8):int64", [shape, ids], ""),
        ("input=2x3x32x32 --shape='ids=1x8:int64' --precision 16a8w", [shape, ids], "16a8w"),
    ]:
        tab.field("shape").fill(typed)
        spec = tab.submit()["compile"]
        assert (spec["graphs"][0]["shapes"], spec["options"]["precision"]) == (shapes, precision)
        tab.page.go_back()


def test_samples_get_a_role_only_from_a_name_that_leaves_no_doubt(tab, dynamic, tmp_path):
    def samples(*names):
        return [models.save_conv_net_samples(tmp_path / name, seed=len(name)) for name in names]

    def roles():
        (graph,) = tab.submit()["compile"]["graphs"]
        tab.page.go_back()
        tab.press("Clear the form")
        return [graph.get(role, {}).get("name") for role in ("calibration", "inputs")]

    start(tab, dynamic, *samples("calibration_inputs.npz"))
    expect(tab.card("Files")).to_contain_text("At fp16 nothing is calibrated")
    assert roles() == ["calibration_inputs.npz", None]
    for names in ("calib_inputs.npz", "val.npz"), ("val.npz", "calib_inputs.npz"):
        start(tab, dynamic, *samples(*names))
        assert roles() == ["calib_inputs.npz", "val.npz"]
    start(tab, dynamic, *samples("latest_values.npz"))
    tab.press("Submit job")
    expect(tab.page.get_by_role("alert")).to_contain_text("Say what latest_values.npz is for")
    tab.audit()
    tab.role_of("latest_values.npz").select_option(label="Calibration samples")
    assert roles() == ["latest_values.npz", None]


def test_a_new_model_takes_the_old_ones_place_and_keeps_its_samples(tab, dynamic, tmp_path):
    start(tab, dynamic, models.save_conv_net_samples(tmp_path / "calib.npz"))
    (other := tmp_path / "other.tflite").write_text("No model, so its job fails at once")
    tab.choose(other)
    (graph,) = tab.submit()["compile"]["graphs"]
    assert (graph["model"]["name"], graph["calibration"]["name"]) == ("other.tflite", "calib.npz")


def test_a_second_graph_gets_its_own_name_shapes_and_samples(tab, dynamic, tmp_path):
    start(tab, dynamic, models.save_conv_net_samples(tmp_path / "calib.npz"))
    tab.page.get_by_label("Add a graph").set_input_files(shutil.copy(dynamic, tmp_path / "other.onnx"))
    tab.page.get_by_label("Graph name of other.onnx").fill("decode")
    tab.page.get_by_label("Graph of calib.npz").select_option(label="for decode")
    tab.field("shape").fill("decode:x=1x3x16x16")
    tab.audit()
    first, second = tab.submit()["compile"]["graphs"]
    assert (first["name"], first["shapes"], "calibration" in first) == ("forward", [], False)
    assert (second["name"], second["shapes"][0]["name"], second["calibration"]["name"]) == ("decode", "x", "calib.npz")


def test_during_an_upload_the_fields_are_locked_and_leaving_warns_and_loses_nothing(tab, lab, dynamic):
    page, held = tab.page, []
    page.route("**/api/files?*", lambda route: held.append(route))
    start(tab, dynamic)
    tab.field("label").fill("test=leaving")
    tab.press("Submit job")
    for control in tab.field("shape"), tab.role_of("dynamic.onnx"), page.get_by_role("checkbox", name="SM8550"):
        expect(control).to_be_disabled()
    tab.audit()
    tab.press("Stop")
    expect(page.get_by_role("alert")).to_contain_text("nothing was submitted")
    expect(tab.field("shape")).to_be_enabled()

    with page.expect_request("**/api/files?*"):
        tab.press("Submit job")
    tab.link("Devices").click()
    expect(page.get_by_text("Keep this tab open")).to_be_visible()
    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    tab.forgive("a dialog")
    assert not jobs_labelled(lab.service, "test=leaving")
    held[-1].continue_()
    tab.link("Open it").click()
    assert [job["id"] for job in jobs_labelled(lab.service, "test=leaving")] == [tab.shown_id()]


def test_submitting_or_rerunning_again_after_a_lost_answer_makes_one_job(tab, lab, dynamic):
    start(tab, dynamic)
    tab.field("label").fill("test=lost")
    tab.lose_next_answer("SubmitJob")
    tab.press("Submit job")
    expect(tab.page.get_by_role("alert")).to_contain_text("did not answer")
    tab.page.reload()
    first = tab.submit()["id"]
    assert [job["id"] for job in jobs_labelled(lab.service, "test=lost")] == [first]

    tab.lose_next_answer("SubmitJob")
    tab.press("Rerun")
    expect(tab.page.get_by_role("alert")).to_contain_text("did not answer")
    tab.press("Rerun")
    expect(tab.page).not_to_have_url(re.compile(first))
    assert [job["id"] for job in jobs_labelled(lab.service, "test=lost")] == [tab.shown_id(), first]


def test_a_place_that_no_device_has_is_refused(tab, lab, dynamic):
    start(tab, dynamic)
    tab.field("label").fill("test=place")
    tab.field("on").fill("emulater")
    tab.press("Submit job")
    expect(tab.page.get_by_role("alert")).to_contain_text(re.compile(f"“emulater”.*emulator.*{lab.phone.serial}"))
    assert not jobs_labelled(lab.service, "test=place")
    tab.field("on").fill("Emulator")
    assert tab.submit()["compile"]["validation"]["on"] == "emulator"
