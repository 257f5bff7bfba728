"""Looking things up in a real browser: SoCs, and other people's logs."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

LOG = Path(__file__).parents[2] / "common/qnn/diagnosis/logs/dynamic_shape.1.log"
NAME = "<img src=x onerror=alert(1)>"


def test_a_soc_is_found_by_its_marketing_name_and_leads_to_the_form(tab):
    tab.link("SoCs").click()
    tab.link("SM8550").wait_for()
    tab.audit()
    tab.page.get_by_label("Search").fill("snapdragon 8gen3")
    expect(tab.page.locator("tbody tr")).to_have_text([re.compile("SM8650.*v75")])
    tab.link("Compile for SM8650").click()
    expect(tab.page.get_by_role("checkbox", name="SM8650")).to_be_checked()


@pytest.mark.parametrize("name", ["Snapdragon 8 Gen 3 for Galaxy", "SM8650-AB"])
def test_a_soc_is_found_by_any_name_that_the_command_line_takes(tab, lab, name):
    wanted = lab.service.json("socs", name)["name"]
    tab.open("/socs")
    tab.page.get_by_label("Search").fill(name)
    expect(tab.page.locator("tbody tr")).to_have_text([re.compile(f"^{wanted}")])
    tab.link("Submit").click()
    tab.page.get_by_label("Find a SoC").fill(name)
    expect(tab.card("SoCs").locator(".picker strong")).to_have_text([wanted])


def test_a_second_log_drops_the_first_ones_answer_and_outlasts_going_back(tab):
    page, log = tab.page, tab.page.get_by_label("Log", exact=True)
    tab.link("Explain").click()
    log.fill(LOG.read_text())
    tab.press("Explain")
    expect(tab.card("Diagnosis")).to_contain_text("dynamic_shape")
    second = LOG.with_name("dsp_memory_exhausted.1.log").read_text()
    log.fill(second)
    expect(tab.card("Diagnosis")).to_be_hidden()
    expect(tab.card("Marked log")).to_be_hidden()
    tab.press("Explain")
    tab.link("dsp_memory_exhausted").click()
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    page.go_back()
    expect(log).to_have_value(second)
    expect(tab.card("Diagnosis")).to_contain_text("dsp_memory_exhausted")
    page.reload()
    expect(log).to_have_value(second)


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
