"""The check against the float model in a real browser: choosing it, and reading its result."""

import re

from playwright.sync_api import expect

from tests.support import models, onnx_models


def fill_form(tab, model):
    tab.open("/submit?soc=SM8550")
    tab.choose(model)
    expect(tab.card("Files")).to_contain_text("uploaded")


def submit(tab):
    tab.submit()
    tab.await_state("Succeeded")
    return tab.service.json("job", tab.shown_id())


def test_the_form_checks_on_a_worker_or_on_a_device_or_not_at_all(tab, tmp_path):
    model, choice = (
        models.save_conv_net(tmp_path / "chosen.pt2", 1701),
        tab.page.get_by_label("Against the float model"),
    )
    fill_form(tab, model)
    assert "validation" not in submit(tab)["compile"]
    expect(tab.card("Accuracy")).to_contain_text(re.compile("example and random inputs.*The gate is 25.0 dB"))
    expect(tab.card("Steps")).to_contain_text("check")
    expect(tab.card("Results")).not_to_contain_text("not checked")

    fill_form(tab, model)
    choice.select_option(label="On a farm's device")
    tab.field("on").fill("emulator")
    tab.audit()
    assert "STEP_KIND_RUN" in [step["kind"] for step in submit(tab)["steps"]]

    fill_form(tab, model)
    choice.select_option(label="Not checked")
    expect(tab.page.get_by_label("Least SQNR")).to_be_hidden()
    assert submit(tab)["compile"]["noValidate"]
    expect(tab.card("Results")).to_contain_text("not checked")
    tab.audit()
    tab.open("/jobs?q=chosen")
    expect(tab.page.get_by_role("row").filter(has_text="not checked")).to_have_count(1)


def test_the_form_quantizes_without_samples_only_on_a_chosen_stand_in(tab, tmp_path):
    page, model = tab.page, models.save_conv_net(tmp_path / "net.pt2", 1702)
    fill_form(tab, model)
    tab.field("precision").select_option("16a8w")
    tab.press("Submit job")
    expect(page.get_by_role("main")).to_contain_text("no_calibration_data")
    offers = ["Choose a file for --calibration", "Apply --calibration example", "Apply --calibration random"]
    expect(tab.card("Diagnosis SM8550").get_by_role("button")).to_have_text(offers)

    tab.press(offers[-1])
    expect(tab.field("calibration")).to_have_value("random")
    tab.field("min-agreement").fill("0.9")
    tab.press("Submit job")
    expect(page.get_by_role("alert")).to_contain_text("Write it like 95%")
    page.get_by_label("Least agreement").fill("60 %")
    tab.audit()
    spec = submit(tab)["compile"]
    assert spec["graphs"][0]["calibrationStandIn"] == "CALIBRATION_STAND_IN_RANDOM"
    assert (spec["validation"]["minAgreement"], spec["validation"]["farmOptional"]) == (0.6, True)
    expect(tab.card("Accuracy")).to_contain_text("The gate is 20.0 dB")


def test_the_form_tunes_and_the_page_shows_every_trial_as_accuracy_against_cost(tab, tmp_path):
    fill_form(tab, onnx_models.save_conv_net(tmp_path / "net.onnx", seed=1703))
    tab.field("precision").select_option("tune")
    tab.field("calibration").select_option("random")
    (target,) = submit(tab)["targets"]
    chosen = target["candidate"]
    expect(tab.card("Precisions tried")).to_contain_text(f"{chosen} is chosen")
    expect(tab.card("Precisions tried").locator("tbody tr")).to_have_count(6)
    expect(tab.card("Repeat it")).to_contain_text("hexforge tune net.onnx")

    tab.page.get_by_role("radio", name="Size").click()
    expect(tab.page.get_by_role("radio", name="Size")).to_be_checked()
    judged = [trial for trial in target["trials"] if "validation" in trial]
    points = tab.card("Precisions tried").locator("circle.candidate")
    expect(points).to_have_count(len(judged))
    expect(points.nth([trial["candidate"] for trial in judged].index(chosen))).to_have_class("candidate chosen")
    places = points.evaluate_all("points => points.map(point => [point.cx.baseVal.value, -point.cy.baseVal.value])")
    figures = [(int(each["report"]["sizeBytes"]), each["validation"]["outputs"][0]["sqnrDb"]) for each in judged]
    for axis in 0, 1:
        drawn = [place[axis] for _, place in sorted(zip(figures, places, strict=True), key=lambda pair: pair[0][axis])]
        assert drawn == sorted(drawn) and drawn[0] < drawn[-1]
    tab.audit()


def test_each_kind_of_output_shows_what_it_is_judged_by_and_a_twin_is_named(tab, lab, tmp_path):
    model = models.save_mixed_outputs(tmp_path / "mixed.pt2")
    job = lab.service.json("compile", model, "--soc", "SM8550,SM8750", "--one-binary")
    validation = job["targets"][0]["validation"]
    tab.open(f"/jobs/{job['id']}")
    joined, zeros, classes = (tab.card("Accuracy").locator("tbody tr").nth(row) for row in range(3))
    expect(joined).to_contain_text("Weakest part: indices 4 to 9 of axis 1")
    expect(zeros).to_contain_text("all zeros")
    expect(classes).to_contain_text("%")
    for row in zeros, classes:
        expect(row).not_to_contain_text("dB")
    expect(tab.card("Results")).to_contain_text(f"{validation['outputs'][0]['sqnrDb']:.1f} dB")
    expect(tab.card("Accuracy")).to_contain_text(re.compile(f"a twin of the binary, compiled {validation['twin']}"))
    tab.audit()
