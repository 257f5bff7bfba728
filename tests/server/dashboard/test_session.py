"""Signing in and out, roles, the theme, and a server that goes away."""

import re
import signal

from playwright.sync_api import expect

from tests.support import onnx_models


def paste_token(tab, token):
    tab.page.get_by_label("paste a token").fill(token)
    tab.press("Sign in")


def test_a_link_signs_in_once_and_a_token_keeps_the_view_that_was_asked_for(stranger, lab):
    tab, page = stranger, stranger.page
    link = lab.service.cli("dashboard").stdout.strip()
    page.goto(link)
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    tab.press("Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(link)
    expect(page.get_by_text("That link has expired")).to_be_visible()

    tab.open("/socs?q=SM8750")
    paste_token(tab, "hxf_wrong")
    expect(page.get_by_role("alert")).to_contain_text("token")
    tab.forgive("status of 401")
    tab.audit()
    paste_token(tab, f" {lab.service.config['token']} ")
    expect(page.locator("tbody tr")).to_contain_text(["Snapdragon 8 Elite"])


def test_a_draft_outlasts_the_end_of_a_session_only_for_the_same_user(stranger, lab):
    tab, log = stranger, stranger.page.get_by_label("Log", exact=True)
    other = lab.service.json("token", "create", "next-user", "--role", "viewer")["secret"]
    tab.open("/explain")
    paste_token(tab, lab.service.config["token"])
    log.fill("a private log")
    for token, kept in (lab.service.config["token"], "a private log"), (other, ""):
        tab.page.context.clear_cookies()
        tab.page.reload()
        paste_token(tab, token)
        expect(log).to_have_value(kept)
    tab.forgive("status of 401")


def test_a_role_sees_no_button_that_would_be_refused_and_is_signed_out_when_revoked(stranger, lab, tmp_path):
    tab, page, main = stranger, stranger.page, stranger.page.get_by_role("main")
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", batch="n")
    failed = lab.service.json("compile", model, "--soc", "SM8550", status=2)["id"]
    waiting = lab.validate("SM8650", "nowhere", "--no-wait")["id"]
    (suite := tmp_path / "roles.yaml").write_text("socs: SM8550\nmodels: net.onnx")
    batch = lab.service.json("batch", suite, status=1)["batch"]["id"]
    # By page: a text that shows that it has loaded, and what a submitter can do there.
    pages = {
        f"/jobs/{failed}": ("dynamic_shape", ["Rerun without cache", "Rerun", "Edit and resubmit", "Apply --shape"]),
        f"/jobs/{waiting}": ("Steps", ["Cancel job", "Edit and resubmit"]),
        f"/batches/{batch}": ("Cells", ["Rerun failures"]),
        "/jobs": (failed, ["New job"]),
        "/batches": (batch, ["New batch"]),
        "/socs?q=SM8550": ("v73", ["Compile"]),
        "/devices": (lab.phone.serial, []),
    }
    changes = re.compile(r"^\s*(Rerun|Edit|Apply|Cancel |New|Compile|Submit|Drain|Release|Enroll)")
    for role in "submitter", "viewer":
        made = tab.sign_in_as(role)
        for path, (loaded, actions) in pages.items():
            tab.open(path)
            expect(main).to_contain_text(loaded)
            controls = main.locator("button, a").filter(has_text=changes)
            expect(controls).to_have_text([re.compile(action) for action in actions if role == "submitter"])
    lab.service.cli("cancel", waiting)
    expect(tab.link("Submit")).to_be_hidden()
    tab.open("/submit")
    expect(page.get_by_text("A viewer cannot submit jobs")).to_be_visible()
    expect(main.get_by_role("button")).to_have_count(0)
    lab.service.cli("token", "revoke", made["token"]["id"])
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    tab.forgive("status of 401")


def test_the_keyboard_chooses_a_theme_that_outlasts_a_reload(tab):
    page, body = tab.page, tab.page.locator("body")
    page.keyboard.press("Tab")
    expect(tab.link("Skip to the content")).to_be_in_viewport()
    light = body.evaluate("body => getComputedStyle(body).backgroundColor")
    page.get_by_role("radio", name="The system's theme").press("ArrowLeft")
    expect(page.get_by_role("radio", name="Dark theme")).to_be_focused()
    page.keyboard.press("Space")
    page.reload()
    expect(page.get_by_role("radio", name="Dark theme")).to_be_checked()
    expect(body).not_to_have_css("background-color", light)


def test_an_open_job_outlasts_a_restart_of_the_server(tab, lab):
    page, service = tab.page, lab.service
    job = lab.validate("SM8650", "nowhere", "--no-wait")
    tab.open(f"/jobs/{job['id']}")
    expect(page.get_by_text("Waiting:").locator("..")).to_contain_text("nowhere")
    service.stop("server", signal.SIGKILL)
    try:
        expect(page.get_by_text("The server does not answer")).to_be_visible()
        expect(tab.card("Steps")).to_be_visible()
    finally:
        service.start("server")
    expect(page.get_by_text("The server does not answer")).to_be_hidden()
    service.cli("cancel", job["id"])
    tab.await_state("Cancelled")
    tab.forgive("net::ERR_")


def test_the_errors_of_actions_that_met_an_absent_server_go_when_it_returns(tab, lab):
    page, phone = tab.page, tab.card(lab.phone.serial)
    tab.open("/devices")
    expect(phone).to_be_visible()
    lab.service.stop("server", signal.SIGKILL)
    try:
        phone.get_by_role("button", name="Drain").click()
        expect(phone.get_by_role("alert")).to_contain_text("did not answer")
        tab.press("Sign out")
        expect(page.get_by_role("banner").get_by_role("alert")).to_contain_text("You are still signed in")
        expect(page.get_by_text("The server does not answer")).to_be_visible()
        tab.audit()
    finally:
        lab.service.start("server")
    expect(page.get_by_role("alert")).to_have_count(0)
    tab.forgive("net::ERR_")
