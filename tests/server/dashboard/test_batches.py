"""Batches in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.dashboard.browser import Tab
from tests.support import onnx_models
from tests.support.pictures import save_pictures
from tests.support.qnn_versions import add_qnn_version
from tests.support.service import Service

NAME = "<img src=x onerror=alert(1)>"
SUITE = f"""
name: nightly
socs: [SM8550, SM8750]
gates: {{min_sqnr_db: 20}}
models:
  - {{name: steady, path: steady.onnx}}
  - {{name: "{NAME}", path: fragile.onnx}}
"""
# Runs before the runner's double. The first binary that it sees takes about 10 ms, and any other 20.
TIMES = """
sha256sum <$model_path >$tmp/this
[ -e $tmp/first ] || cp $tmp/this $tmp/first
if [ "$(<$tmp/this)" = "$(<$tmp/first)" ]; then ms=10; else ms=20; fi
for _ in 1 2 3 4 5 6 7 8 9 10; do echo $ms.0$((RANDOM % 5))0000; done >$tmp/times
"""


@pytest.fixture
def write_suite(tmp_path):
    """Beside it are `net.onnx`, and `broken.onnx`, whose cells fail at once."""
    onnx_models.save_conv_net(tmp_path / "net.onnx", seed=82)
    (tmp_path / "broken.onnx").write_text("No model")

    def write(name, text):
        (path := tmp_path / f"{name}.yaml").write_text(f"name: {name}\nestimate: false\n{text}\n")
        return path

    return write


def run(service, suite, *flags, status=0):
    return service.json("batch", suite, *flags, status=status)["batch"]["id"]


def test_a_batch_is_a_live_grid_of_verdicts_with_each_cells_history(tab, lab, tmp_path):
    page, suite = tab.page, tmp_path / "suite.yaml"
    suite.write_text(SUITE)
    for name in "steady", "fragile":
        onnx_models.save_conv_net(tmp_path / f"{name}.onnx", seed=82)
    tab.open("/batches?suite=nightly")
    expect(page.get_by_text("No batches yet")).to_be_visible()
    squares = page.get_by_role("table", name="Models by SoC").get_by_role("link")
    running = lab.service.start_cli("batch", suite, "--save-baseline", "main", "--label", "ci_url=javascript:alert(1)")
    tab.link("nightly").click()
    expect(squares).to_have_text([re.compile(r"Passed[\d.]+ dB emulated")] * 4)
    tab.await_state("Passed")
    lab.service.finish_cli(running)
    assert page.locator("a[href^=javascript]").count() == 0

    (tmp_path / "fragile.onnx").write_bytes((tmp_path / "fragile.onnx").read_bytes()[:300])
    lab.service.cli("batch", suite, "--baseline", "main", status=1)
    tab.link("Batches").first.click()
    expect(tab.link("nightly")).to_have_count(2)
    tab.audit()
    tab.link("nightly").first.click()
    expect(squares).to_contain_text(["Same", "Same", "Newly failing", "Newly failing"])
    squares.first.click()
    expect(tab.card("History").locator(".recharts-line-dot")).to_have_count(2)
    squares.last.click()
    page.reload()
    expect(tab.card(f"{NAME} on SM8750")).to_contain_text("Newly failing")
    expect(tab.card("History").locator("tbody tr")).to_contain_text(["Newly failing", "Passed"])
    tab.audit()
    page.get_by_role("radio", name="Newly failing 2").click()
    expect(squares).to_have_count(2)
    assert b"nightly" in tab.download(page.get_by_role("button", name="Report"))[1]
    tab.press("Rerun failures")
    expect(page.get_by_text("reruns")).to_be_visible()
    tab.await_state("Failed")


def test_a_suites_folder_is_planned_and_submitted_from_the_form(tab, lab, tmp_path):
    page, folder = tab.page, tmp_path / "suite"
    (folder / "models").mkdir(parents=True)
    onnx_models.save_conv_net(folder / "models/net.onnx", save_as_external_data=True, location="net.data")
    save_pictures(folder / "photos")
    text = "name: dropped\nsocs: SM8550\nprecisions: 8a8w\nestimate: false\ngates: {min_sqnr_db: 5}\n"
    text += "calibration: photos\npictures: {mean: [0.5], std: [0.5]}\n"
    tab.link("Batches").click()
    tab.link("New batch").click()
    for ending, complaint in ("modles: x", "did you mean 'models'"), ("models: gone.onnx", "“gone.onnx” is not among"):
        (folder / "suite.yaml").write_text(text + ending)
        tab.choose_folder(folder)
        expect(tab.role_of("suite/suite.yaml")).to_have_value("suite")
        tab.press("Submit batch")
        expect(page.get_by_role("alert")).to_contain_text(complaint)
        tab.press("Clear the form")

    (folder / "suite.yaml").write_text(text + "models: ./models/net.onnx")
    tab.choose_folder(folder)
    tab.field("label").fill("team=vision")
    tab.field("dry-run").check()
    tab.press("Show the plan")
    expect(tab.card("Plan")).to_contain_text(re.compile("net.*SM8550.*8a8w"))
    assert not lab.service.json("batches", "--suite", "dropped")["batches"]
    tab.audit()
    tab.field("dry-run").uncheck()
    tab.press("Submit batch")
    tab.await_state("Passed")
    (job,) = lab.service.json("jobs", "--label", f"batch={tab.shown_id()}")["jobs"]
    (graph,) = job["compile"]["graphs"]
    assert (graph["calibration"]["name"], graph["externalData"][0]["name"]) == ("photos.zip", "net.data")
    assert job["labels"]["team"] == "vision"


def test_rerunning_failures_makes_one_batch_after_a_double_click_or_a_lost_answer(tab, lab, write_suite):
    first = run(lab.service, write_suite("twice", "socs: SM8550\nmodels: broken.onnx"), status=1)
    rerun = tab.page.get_by_role("button", name="Rerun failures")

    def await_rerun_of(batch):
        expect(tab.page.locator(".page-about")).to_contain_text(f"reruns {batch}")
        expect(rerun).to_be_enabled()

    tab.open(f"/batches/{first}")
    tab.double_click_slowly(rerun, lambda: await_rerun_of(first))
    second = tab.shown_id()
    tab.lose_next_answer("RerunBatch")
    rerun.click()
    expect(tab.page.get_by_role("alert")).to_contain_text("did not answer")
    rerun.click()
    await_rerun_of(second)
    batches = lab.service.json("batches", "--suite", "twice")["batches"]
    assert [batch["id"] for batch in batches] == [tab.shown_id(), second, first]


def test_a_gated_cell_of_a_batch_that_timed_out_says_why_it_was_not_measured(tab, lab, write_suite):
    suite = write_suite("late", "socs: SM8550\non: nowhere\ngates: {max_latency_ms: 5}\nmodels: net.onnx")
    tab.open(f"/batches/{run(lab.service, suite, '--timeout', '2s', status=3)}?cell=0")
    cell = tab.card("net on SM8550")
    expect(cell).to_contain_text("max_latency_ms is 5.00 ms: not measured")
    expect(cell).to_contain_text("The batch timed out while it")
    expect(cell).to_contain_text("timed out after 2.0 s")
    tab.audit()


def test_a_cells_history_gains_its_result_as_the_batch_ends_and_numbers_the_runs_of_a_commit(tab, lab, write_suite):
    suite = write_suite("again", f"socs: SM8650\non: '{lab.phone.serial}'\nmodels: {lab.model}")
    commit = ["--label", "commit=0123abcd0123abcd"]
    run(lab.service, suite, *commit)
    lab.service.cli("device", "drain", lab.phone.serial)
    tab.open(f"/batches/{run(lab.service, suite, *commit, '--no-wait')}?cell=0")
    expect(tab.card("History").get_by_role("link")).to_have_text(["0123abcd"])
    lab.service.cli("device", "release", lab.phone.serial)
    tab.await_state("Passed")
    expect(tab.card("History").get_by_role("link")).to_have_text(["0123abcd #2", "0123abcd #1"])


def test_a_batch_says_whether_it_is_still_the_baseline(tab, lab, write_suite):
    suite, main = write_suite("moving", "socs: SM8550\nmodels: net.onnx"), tab.page.get_by_role("main")
    old = run(lab.service, suite, "--save-baseline", "moving")
    tab.open(f"/batches/{old}")
    expect(main).to_contain_text("It is the baseline moving.")
    new = run(lab.service, suite, "--save-baseline", "moving")
    expect(main).to_contain_text(f"It was the baseline moving, which has since been replaced by {new}.")
    expect(main).not_to_contain_text(re.compile("is (now )?the baseline"))
    lab.service.cli("baselines", "--delete", "moving")
    expect(main).to_contain_text("which has since been deleted")


def test_a_cell_far_down_opens_beside_itself_with_the_focus_and_escape_closes_it(tab, lab, write_suite):
    entries = ", ".join(f"{{name: m{row}, path: broken.onnx}}" for row in range(1, 101))
    suite = write_suite("long", f"socs: SM8550\nmodels: [{entries}]")
    tab.open(f"/batches/{run(lab.service, suite, status=1)}")
    square, panel = tab.page.get_by_role("link", name="m91, "), tab.page.get_by_role("complementary")
    for activate in square.click, lambda: tab.page.keyboard.press("Enter"):
        activate()
        expect(panel).to_be_focused()
        expect(panel.get_by_role("heading", name="m91 on SM8550")).to_be_in_viewport()
        expect(square).to_be_in_viewport()
        tab.page.keyboard.press("Escape")
        expect(panel).to_be_hidden()
        expect(square).to_be_focused()
        expect(square).to_be_in_viewport()


def test_a_slower_binary_is_confirmed_on_the_phone_and_its_batch_is_not_green(tab, lab, write_suite):
    settings = f"socs: SM8650\non: '{lab.phone.serial}'\nruns: 4\niterations: 3\ntolerances: {{memory_percent: 1000}}\n"
    settings += f"models: [{{name: relu, path: {lab.model}}}]\n"
    (lab.phone.storage / "before").write_text(TIMES)
    try:
        before = write_suite("timed", settings)
        run(lab.service, before, "--save-baseline", "timed")
        same = run(lab.service, before, "--baseline", "timed")
        after = write_suite("timed", f"{settings}options: {{htp: {{vtcm_mb: 4}}}}")
        slower = run(lab.service, after, "--baseline", "timed", status=1)
    finally:
        (lab.phone.storage / "before").unlink()
    square = tab.page.get_by_role("table", name="Models by SoC").get_by_role("link")
    tab.open(f"/batches/{same}?metric=latency_ms")
    expect(square).to_have_text(re.compile(r"Same10\.0\d ms $"))
    tab.open(f"/batches/{slower}?metric=latency_ms&cell=0")
    expect(square).to_have_text(re.compile(r"Worse20\.0\d ms $"))
    cell = tab.card("relu on SM8650")
    expect(cell).to_contain_text(re.compile(f"Confirmed by.*in turn on {lab.phone.serial}"))
    expect(tab.card("History").locator("tbody tr")).to_contain_text(["20.0", "10.0", "10.0"])
    tab.audit()

    tab.link("other runs").click()
    failed, passed = (tab.page.get_by_role("row", name=batch) for batch in (slower, same))
    expect(failed).to_contain_text(re.compile("1 worse.*1 of 1"))
    colour = "bar => getComputedStyle(bar).backgroundColor.match(/\\d+/g).map(Number)"
    red, green = (row.locator(".bar i").evaluate(colour) for row in (failed, passed))
    assert red[0] > red[1] and green[1] > green[0]
    tab.audit()


def test_a_batch_of_two_toolchains_shows_what_the_second_changes(browser, lab, write_suite, tmp_path):
    service = Service(tmp_path / "service", lab.rig.prefix, worker=["--slots", 1], farm=None)
    add_qnn_version(service, "2.49")
    with service:
        suite = write_suite("upgrade", "socs: SM8550\ntoolchains: [2.49, 2.51]\nmodels: net.onnx")
        report, tab = service.json("batch", suite), Tab(browser, service)
        tab.sign_in()
        tab.open(f"/batches/{report['batch']['id']}")
        rows = tab.card("Across toolchains").locator("tbody tr")
        expect(rows).to_have_text([re.compile("net on SM8550.*qnn-2.51.*Against .*qnn-2.49")])
        expect(rows).to_contain_text(report["acrossToolchains"][0]["summary"])
        tab.audit()
        tab.context.close()
    assert not tab.errors
