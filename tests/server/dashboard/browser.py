"""Chromium on the rig's network, where it reaches the service and nothing else."""

import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

AXE = Path(__file__).resolve().parents[3] / "server/dashboard/node_modules/axe-core/axe.min.js"
WIDE, NARROW = {"width": 1360, "height": 900}, {"width": 390, "height": 800}
DEADLINE_MS = 180_000

# It would be an element, a script's call, a shell's command or a second parameter wherever it did not stay text.
HOSTILE = "<img src=x onerror=alert(1)>'\"$(id)&a=#1"

LOSE_ANSWER = """(method) => {
  const real = window.fetch;
  window.fetch = async (url, options) => {
    const answer = await real(url, options);
    if (!url.endsWith(method)) return answer;
    window.fetch = real;
    throw new TypeError("Failed to fetch");
  };
}"""


@contextmanager
def open_browser(rig):
    expect.set_options(timeout=DEADLINE_MS)
    with sync_playwright() as playwright:
        program = shutil.which(playwright.chromium.executable_path) or shutil.which("chromium")
        assert program, "there is no chromium on the PATH: tests/run installs it"
        launcher = rig.folder / "chromium"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*rig.prefix, program])} "$@"\n')
        launcher.chmod(0o755)
        browser = playwright.chromium.launch(executable_path=launcher, args=["--disable-gpu", "--no-proxy-server"])
        yield browser
        browser.close()


class Tab:
    """A page with cookies of its own. `errors` collects what its console reports, the policy's refusals among it."""

    def __init__(self, browser, service):
        self.service = service
        self.origin = f"http://{service.config['http_address']}"
        self.context = browser.new_context(viewport=WIDE, reduced_motion="reduce", locale="en-US")
        self.context.set_default_timeout(DEADLINE_MS)
        self.page = self.context.new_page()
        self.errors = []
        self.page.on("console", lambda line: line.type in ("error", "warning") and self.errors.append(line.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.errors.append(f"a dialog: {dialog.message}"), dialog.dismiss()))

    def sign_in(self):
        self.page.goto(self.service.cli("dashboard").stdout.strip())
        expect(self.page.get_by_role("heading", name="Overview")).to_be_visible()

    def sign_in_as(self, role, *flags):
        """With a new token, which it gives."""
        made = self.service.json("token", "create", f"a-{role}", "--role", role, *flags)
        self.context.clear_cookies()
        self.open("/")
        self.page.get_by_label("paste a token").fill(made["secret"])
        self.press("Sign in")
        expect(self.page.get_by_role("heading", name="Overview")).to_be_visible()
        return made

    def open(self, path):
        self.page.goto(self.origin + path)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def choose(self, *files):
        self.page.get_by_label("Choose files").set_input_files(files)
        expect(self.role_of(files[-1].name)).to_be_visible()

    def choose_folder(self, folder):
        self.page.get_by_label("Choose a folder").set_input_files(folder)

    def drop_folder(self, folder):
        """As the desktop does it, which no script of a page can."""
        box, session = self.page.locator(".drop").bounding_box(), self.context.new_cdp_session(self.page)
        drag = {"x": box["x"] + 30, "y": box["y"] + 30}
        drag["data"] = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        for kind in "dragEnter", "dragOver", "drop":
            session.send("Input.dispatchDragEvent", {"type": kind, **drag})

    def role_of(self, name):
        return self.page.get_by_label(f"Role of {name}", exact=True)

    def field(self, flag):
        """The form's control for a flag, with its section opened."""
        control = self.page.locator(f"form [name='{flag}']")
        control.wait_for(state="attached")
        if not control.is_visible():
            control.locator("xpath=ancestor::details/summary").click()
        return control

    def submit(self):
        """Gives the job that the form has sent, as the server has it now."""
        self.press("Submit job")
        expect(self.page.get_by_role("status", name="State").or_(self.page.get_by_role("alert")).first).to_be_visible()
        assert "/jobs/" in self.page.url, self.page.get_by_role("alert").all_inner_texts()
        return self.service.json("job", self.shown_id())

    def lose_next_answer(self, method):
        """The server carries the call out, and the page sees its connection break."""
        self.page.evaluate(LOSE_ANSWER, method)

    def double_click_slowly(self, control, between):
        """The second click lands on whatever is there once `between` has returned."""
        control.click()
        between()
        self.page.mouse.down(click_count=2)
        self.page.mouse.up(click_count=2)

    def await_state(self, word):
        expect(self.page.get_by_role("status", name="State")).to_have_text(word)

    def shown_id(self):
        return self.page.url.partition("?")[0].rpartition("/")[2]

    def download(self, control):
        with self.page.expect_download() as started:
            control.click()
        return started.value.suggested_filename, started.value.path().read_bytes()

    def forgive(self, text):
        """Takes out the console's lines about a request that had to fail."""
        self.errors[:] = [error for error in self.errors if text not in error]

    def audit(self):
        """What is shown now passes axe, light and wide as well as dark and narrow, and has made no text an element."""
        expect(self.page.locator(".loading")).to_have_count(0)
        assert self.page.locator("img[src=x]").count() == 0
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        for scheme, size in ("dark", NARROW), ("light", WIDE):
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size(size)
            wait = "async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }"
            self.page.evaluate(wait)
            found = self.page.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then(r => r.violations)")
            serious = [
                (rule["id"], node["html"], node["failureSummary"])
                for rule in found
                if rule["impact"] in ("serious", "critical")
                for node in rule["nodes"]
            ]
            assert not serious, (scheme, serious)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"], "the page overflows"
