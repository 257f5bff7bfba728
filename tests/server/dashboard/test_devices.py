"""Virtual phones in a real browser, and the jobs that wait for them."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.service import BIN, wait_for

LOGS = Path(__file__).parents[2] / "common/qnn/diagnosis/logs"


@pytest.fixture
def new_phone(lab):
    phone = lab.rig.start_phone("SM8650", abi="arm64-v8a")
    (phone.vendor_libraries / "libcdsprpc.so").write_text("A double")
    (phone.storage / "times").touch()
    yield phone
    lab.service.cli("device", "forget", phone.serial)
    phone.kill()
    phone.unplug()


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
    expect(tab.card("Waiting jobs").get_by_role("row", name=kept)).to_contain_text("drained")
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


def test_a_double_click_on_release_does_not_drain_the_phone_again(tab, lab):
    lab.service.cli("device", "drain", lab.phone.serial)
    tab.open("/devices")
    phone, calls = tab.card(lab.phone.serial), []
    tab.page.on("request", lambda request: request.url.endswith("UpdateDevice") and calls.append(request.post_data))
    drain = phone.get_by_role("button", name="Drain")
    tab.double_click_slowly(phone.get_by_role("button", name="Release"), lambda: expect(drain).to_be_enabled())
    tab.page.reload()
    expect(phone).to_contain_text("Idle")
    assert len(calls) == 1


def test_a_new_phone_is_enrolled_is_quarantined_when_it_fails_and_is_released(tab, lab, new_phone):
    phone = tab.card(new_phone.serial)
    tab.open("/devices")
    expect(phone).to_contain_text("Not enrolled")
    expect(phone.get_by_role("button")).to_have_text(["Enroll"])
    phone.get_by_role("button", name="Enroll").click()
    expect(phone).to_contain_text(re.compile("Idle.*SM8650"))
    assert lab.validate("SM8650", new_phone.serial)["targets"][0]["validation"]["device"] == new_phone.serial

    (new_phone.storage / "failure").write_text((LOGS / "skel_load_failed.1.log").read_text())
    (new_phone.storage / "before").write_text("cat $tmp/failure; exit 1")
    for _ in range(3):
        lab.validate("SM8650", new_phone.serial, "--no-wait")
    expect(phone).to_contain_text("Quarantined")
    expect(phone).to_contain_text(lab.device(new_phone)["health"]["faults"][-1]["summary"])
    tab.audit()
    held = lab.validate("SM8650", new_phone.serial, "--no-wait")["id"]
    tab.link("Overview").click()
    expect(tab.card("Waiting jobs").get_by_role("row", name=held)).to_contain_text("quarantined")

    tab.link("Devices").click()
    phone.get_by_role("button", name="Drain").click()
    expect(phone.get_by_role("button")).to_have_text(["Release"])
    (new_phone.storage / "before").unlink()
    phone.get_by_role("button", name="Release").click()
    expect(phone.get_by_role("button")).to_have_text(["Drain"])
    tab.open(f"/jobs/{held}")
    tab.await_state("Succeeded")


def test_the_emulators_of_two_farms_are_told_apart(tab, lab, tmp_path):
    flags = ["--config", lab.service.data / "worker.toml", "--work", tmp_path, "--no-adb", "--name", "annex"]
    farm = subprocess.Popen([*lab.rig.prefix, BIN / "hexforge-farm", *flags], env=lab.service.environment)
    try:
        for name in "annex/emulator", "lab/emulator":
            expect(tab.card("Devices").get_by_role("row", name=name)).to_be_visible()
        tab.link("Devices").click()
        for name in "annex/emulator", "lab/emulator":
            expect(tab.card(name).get_by_role("heading")).to_have_text(name)
    finally:
        farm.send_signal(signal.SIGINT)
        farm.wait(60)


def test_each_waiting_job_has_its_own_reason_and_only_an_admin_sees_other_projects(tab, lab, monkeypatch):
    service, waiting = lab.service, tab.card("Waiting jobs")
    service.cli("project", "create", "vision")
    token = service.json("token", "create", "vision-ci", "--role", "submitter", "--project", "vision")["secret"]
    own = lab.validate("SM8650", "cellar", "--submitter", "ana", "--no-wait")["id"]
    with monkeypatch.context() as patch:
        patch.setitem(service.environment, "HEXFORGE_TOKEN", token)
        foreign = lab.validate("SM8650", "attic", "--no-estimate", "--submitter", "ben", "--no-wait")["id"]
        wait_for(lambda: "attic" in service.json("job", foreign)["waitingReason"], "it to wait for its device")
    try:
        expect(waiting.get_by_role("row", name=own)).to_contain_text(re.compile("relu.pt2.*default.*ana.*cellar"))
        expect(waiting.get_by_role("row", name=foreign)).to_contain_text(re.compile("relu.pt2.*vision.*ben.*attic"))
        expect(waiting.get_by_role("link")).to_have_count(1)
        tab.link("2 queued").click()
        expect(waiting.locator("..")).to_be_focused()
        tab.audit()

        tab.sign_in_as("viewer")
        tab.card("Pools").get_by_role("row", name="SM8650").get_by_role("link", name="2").click()
        expect(waiting.locator("tbody tr")).to_contain_text([own])
        expect(tab.page.get_by_role("main")).not_to_contain_text("attic")
        service.cli("cancel", own)
        expect(waiting).to_contain_text("counts the steps of other projects")
    finally:
        service.cli("cancel", own)
        monkeypatch.setitem(service.environment, "HEXFORGE_TOKEN", token)
        service.cli("cancel", foreign)
        monkeypatch.undo()
