"""What the lab's owner does in a real browser: batches, devices, SoCs and other people's logs."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import onnx_models

LOG = Path(__file__).parents[2] / "common/qnn/diagnosis/logs/dynamic_shape.1.log"
NAME = "<img src=x onerror=alert(1)>"
SUITE = f"""
name: nightly
socs: [SM8550, SM8750]
gates: {{min_sqnr_db: 20}}
models:
  - {{name: steady, path: steady.onnx}}
  - {{name: "{NAME}", path: fragile.onnx}}
"""


def test_a_drained_phone_holds_jobs_back_until_it_is_released(tab, lab):
    page, phone = tab.page, tab.card(lab.phone.serial)
    tab.link("Devices").click()
    expect(phone).to_contain_text(re.compile("Idle.*SM8650.*80%.*30.5 °C"))
    phone.get_by_role("button", name="Drain").click()
    expect(phone).to_contain_text("Drained")
    assert lab.device(lab.phone)["state"] == "DEVICE_STATE_DRAINED"
    tab.audit()

    kept, dropped = (lab.validate("SM8650", lab.phone.serial, "--no-wait")["id"] for _ in range(2))
    tab.link("Overview").click()
    expect(tab.card("Pools").get_by_role("row", name="SM8650")).to_contain_text("drained")
    tab.open(f"/jobs/{dropped}")
    expect(page.get_by_text("Waiting:").locator("..")).to_contain_text("drained")
    tab.press("Cancel job")
    tab.audit()
    page.get_by_role("alertdialog").get_by_role("button", name="Cancel job").press("Enter")
    tab.await_state("Cancelled")

    tab.link("Devices").click()
    phone.get_by_role("button", name="Release").click()
    expect(phone).not_to_contain_text("Drained")
    tab.open(f"/jobs/{kept}")
    tab.await_state("Succeeded")


def test_a_batch_is_a_live_grid_of_verdicts_with_each_cells_history(tab, lab, tmp_path):
    page, suite = tab.page, tmp_path / "suite.yaml"
    suite.write_text(SUITE)
    for name in "steady", "fragile":
        onnx_models.save_conv_net(tmp_path / f"{name}.onnx", seed=82)
    tab.link("Batches").click()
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


def test_a_soc_is_found_by_its_marketing_name_and_leads_to_the_form(tab):
    tab.link("SoCs").click()
    tab.link("SM8550").wait_for()
    tab.audit()
    tab.page.get_by_label("Search").fill("snapdragon 8gen3")
    expect(tab.page.locator("tbody tr")).to_have_text([re.compile("SM8650.*v75")])
    tab.link("Compile for SM8650").click()
    expect(tab.page.get_by_role("checkbox", name="SM8650")).to_be_checked()


def test_a_pasted_log_is_explained(tab):
    tab.link("Explain").click()
    tab.page.get_by_label("Log", exact=True).fill(f"{NAME}\n{LOG.read_text()}")
    tab.press("Explain")
    expect(tab.card("Diagnosis")).to_contain_text("dynamic_shape")
    expect(tab.card("Marked log")).to_contain_text(NAME)
    tab.audit()
    huge = {"name": "huge.log", "mimeType": "text/plain", "buffer": b"x" * (4 << 20)}
    tab.page.get_by_label("Open a file").set_input_files(huge)
    expect(tab.page.get_by_role("alert")).to_contain_text("hexforge explain FILE takes any size")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\r\n"), ("utf-16-le", "\r\n"), ("utf-16-be", "\r")])
def test_a_saved_log_is_marked_like_a_clean_one(tab, encoding, newline):
    tab.open("/explain")
    saved = ("\ufeff" + LOG.read_text()).replace("\n", newline).encode(encoding)
    tab.page.get_by_label("Open a file").set_input_files({"name": "a.log", "mimeType": "text/plain", "buffer": saved})
    cause = "8[ERROR] [Qnn ExecuTorch]: QnnDsp Dynamic tensor is not supportedcause"
    expect(tab.page.locator(".line.cause").first).to_have_text(cause)
