"""Times the dashboard's calls over a history of many jobs, beside SQLite looking for a word in every record."""

import argparse
import contextlib
import random
import signal
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.server.dashboard.browser import Tab, open_browser
from tests.support import onnx_models
from tests.support.http import Http
from tests.support.service import Service, wait_for

MODELS = ["mobilenet_v3", "resnet50", "yolov8n", "whisper_tiny", "efficientnet_b0", "depth_anything", "midas", "vit_b"]
SUBMITTERS = ["nightly", "release", "vision", "speech"]
COMMIT = "c" * 12
LIST = "JobService/ListJobs"


def connect(service):
    return Http(service.config["http_address"], service.config["token"], **{"Accept-Encoding": "identity"})


def submit_real_jobs(service):
    """Real results of the compiler, under many names. The first is of a model that nobody uses any more."""
    path = onnx_models.save_conv_net(service.folder / "retired.onnx")
    service.cli("compile", path, "--soc", "SM8650", "--label", f"commit={COMMIT}")
    http = connect(service)
    model = http.upload("net.onnx", path.read_bytes())
    for index, name in enumerate(MODELS):
        submitter = SUBMITTERS[index % len(SUBMITTERS)]
        http.submit(model | {"name": f"{name}.onnx"}, submitter=submitter, labels={"commit": COMMIT, "branch": "main"})


def multiply_jobs(file, count):
    """Copies of the real jobs, with ids and commits of their own."""
    generator = random.Random(1)
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        real = database.execute("SELECT seq, id, project, state, record FROM jobs ORDER BY seq").fetchall()
        all_tags = database.execute("SELECT job_seq, tag FROM job_tags").fetchall()
        all_words = database.execute("SELECT job_seq, word FROM job_words").fetchall()
        first = real[-1][0] + 1
        for seq in range(first, count + 1):
            source, old_id, project, state, record = real[0] if seq < count // 10 else generator.choice(real[1:])
            new_id, commit = generator.randbytes(6).hex(), generator.randbytes(6).hex()
            record = record.replace(old_id.encode(), new_id.encode()).replace(COMMIT.encode(), commit.encode())
            row = (seq, new_id, project, state, record)
            database.execute("INSERT INTO jobs (seq, id, project, state, record) VALUES (?, ?, ?, ?, ?)", row)
            database.executemany(
                "INSERT INTO job_tags (project, tag, job_seq) VALUES (?, ?, ?)",
                [(project, tag.replace(COMMIT, commit), seq) for owner, tag in all_tags if owner == source],
            )
            renamed = {old_id.encode(): new_id.encode(), COMMIT.encode(): commit.encode()}
            database.executemany(
                "INSERT INTO job_words (job_seq, word, project) VALUES (?, ?, ?)",
                [(seq, renamed.get(word, word), project) for owner, word in all_words if owner == source],
            )
        database.execute(
            "UPDATE job_days SET succeeded = succeeded + ? WHERE day = (SELECT MAX(day) FROM job_days)",
            (count + 1 - first,),
        )
    return real[0][1]


def median_ms(action):
    times = []
    for _ in range(9):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def page_ms(service):
    """Until the rows are painted, by the page's clock: from a click on the overview, and from loading the page anew."""
    watch = """addEventListener("click", () => (window.began = performance.now()), true);
    new MutationObserver((_, observer) => {
        if (document.querySelectorAll("tbody tr").length < 50) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => (window.took = performance.now() - (window.began ?? 0))));
    }).observe(document, {childList: true, subtree: true})"""
    clicks, loads = [], []
    with open_browser(SimpleNamespace(folder=service.folder, prefix=[])) as browser:
        tab = Tab(browser, service)
        tab.sign_in()
        tab.page.add_init_script(watch)
        for _ in range(9):
            tab.open("/")
            tab.page.get_by_role("navigation").get_by_role("link", name="Jobs", exact=True).click()
            clicks.append(wait_for(lambda: tab.page.evaluate("window.took"), "the list"))
            tab.open("/jobs")
            loads.append(wait_for(lambda: tab.page.evaluate("window.took"), "the list"))
    return statistics.median(clicks), statistics.median(loads)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    count = parser.parse_args().jobs
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), farm=None) as service:
        submit_real_jobs(service)
        for program in ("worker", "server"):
            service.stop(program, signal.SIGTERM)
        oldest = multiply_jobs(service.data / "hexforge.db", count)
        written = (service.data / "client.toml").stat().st_mtime_ns
        service.start("server")
        wait_for(lambda: (service.data / "client.toml").stat().st_mtime_ns != written, "the server")
        http = connect(service)
        if (counted := int(http.call("DashboardService/GetOverview")["total"]["succeededJobs"])) != count:
            raise SystemExit(f"the overview counts {counted} jobs")

        print(f"| Over {count:,} jobs | Time |\n|---|---|")
        for title, ms in zip(("a click on Jobs", "loading the whole page anew"), page_ms(service), strict=True):
            print(f"| In Chromium, from {title} until the list is drawn | {ms:.0f} ms |")
        for title, request, found in [
            ("The first page of 50", {}, 50),
            (
                "A page far back, by SoC and submitter",
                {"soc": "SM8650", "submitter": "vision", "pageToken": str(count // 2)},
                50,
            ),
            ("Search: a common model", {"search": "mobile"}, 50),
            ("Search: the oldest job's id", {"search": oldest[:8]}, 1),
            ("Search: a model of the oldest tenth", {"search": "retired"}, 50),
            ("Search: two common words that no job has both of", {"search": "resnet nightly"}, 0),
        ]:
            request["brief"] = True
            if len(http.call(LIST, **request).get("jobs", [])) != found:
                raise SystemExit(f"{title}: not {found} jobs")
            print(f"| {title} | {median_ms(lambda request=request: http.call(LIST, **request)):.0f} ms |")
        print(f"| The overview | {median_ms(lambda: http.call('DashboardService/GetOverview')):.0f} ms |")
        with contextlib.closing(sqlite3.connect(service.data / "hexforge.db")) as database:
            scan = "SELECT id FROM jobs WHERE instr(record, ?) ORDER BY seq DESC LIMIT 50"
            peer = median_ms(lambda: database.execute(scan, (oldest[:8].encode(),)).fetchall())
        print(f"| For comparison: SQLite's `instr` for that id, with no index | {peer:.0f} ms |")


if __name__ == "__main__":
    main()
