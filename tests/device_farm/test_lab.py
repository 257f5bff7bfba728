"""A lab that is left alone: the real server, worker and farm, and virtual phones with doubles of the runner."""

import collections
import hashlib
import random
import re
import signal

import pytest

from tests.device_farm.lab import open_lab
from tests.support.service import wait_for

# Runs before the runner's double, and notes the binary that it was given and any other runner that is alive.
WITNESS = """
other=$(</data/local/tmp/pid)
if [ -e /proc/$other/cwd ] && [ $other != $$ ] && grep -q executor_runner /proc/$other/cmdline; then
  echo $other >>/data/local/tmp/overlaps
fi
echo $$ >/data/local/tmp/new-pid && mv /data/local/tmp/new-pid /data/local/tmp/pid
sha256sum binary/* >>/data/local/tmp/binaries
sleep 0.2
"""
HOLD = "echo >/data/local/tmp/running; until [ -e /data/local/tmp/may-end ]; do sleep 0.05; done"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


def attempts_to_run(job):
    return sum(step["attempts"] for step in job["steps"] if step["kind"] == "STEP_KIND_RUN")


def test_two_hundred_runs_outlast_the_deaths_of_phones_and_of_adb(lab, tmp_path):
    socs = ["SM8550", "SM8650", "SM8750"]
    soc_of = dict(zip(lab.enroll(*(socs * 3)[:8], label="chaos"), socs * 3, strict=False))
    lab.service.cli("compile", lab.model, "--soc", ",".join(socs), "-o", tmp_path)
    for phone in soc_of:
        (phone.storage / "before").write_text(WITNESS)
        (phone.storage / "pid").write_text("none")
        (phone.storage / "binaries").touch()
        lab.service.cli("device", "drain", phone.serial)
    for targets in [socs] * 66 + [socs[:2]]:
        lab.validate(",".join(targets), "chaos", "--no-wait", "--label", "test=chaos")

    def finished():
        return re.findall(r"step (\w+) succeeded", (lab.service.folder / "farm.log").read_text())

    chance, before = random.Random(5), len(finished())
    for phone in soc_of:
        lab.service.cli("device", "release", phone.serial)
    victims = [lambda: lab.rig.adb("kill-server", check=False)] * 3 + [p.restart for p in chance.sample([*soc_of], 6)]
    chance.shuffle(victims)
    for moment, kill in zip(sorted(chance.sample(range(5, 170), len(victims))), victims, strict=True):
        wait_for(lambda moment=moment: len(finished()) - before >= moment, f"{moment} runs")
        kill()
    wait_for(lambda: len(finished()) - before >= 200, "all the runs", seconds=300)

    jobs = [
        lab.service.json("job", job["id"]) for job in lab.service.json("jobs", "--all", "--label", "test=chaos")["jobs"]
    ]
    assert {job["state"] for job in jobs} == {"STATE_SUCCEEDED"}
    runs = [step for job in jobs for step in job["steps"] if step["kind"] == "STEP_KIND_RUN"]
    assert len(runs) == 200
    assert collections.Counter(finished()[before:]) == collections.Counter(step["id"] for step in runs)
    assert sum(step["attempts"] for step in runs) > 200
    for phone, soc in soc_of.items():
        assert {step["pool"] for step in runs if step["worker"].endswith(phone.serial)} == {soc}
        binary = hashlib.sha256((tmp_path / soc / "relu.pte").read_bytes()).hexdigest()
        assert set(re.findall(r"\w{64}", (phone.storage / "binaries").read_text())) == {binary}
        assert not (phone.storage / "overlaps").exists()
        lab.service.cli("device", "forget", phone.serial)
        phone.kill()
        phone.unplug()


def test_a_missing_skel_is_diagnosed_and_quarantines_the_phone_until_it_is_mended(lab):
    (phone,) = lab.enroll("SM8650")
    assert lab.validate("SM8650", phone.serial)["state"] == "STATE_SUCCEEDED"
    checks = lab.doctor(phone)
    assert [checks[name][:2] for name in ("standing", "SoC", "HTP copy", "disk", "FastRPC")] == ["ok"] * 5

    (phone.storage / "before").write_text("rm kit/libQnnHtpV75Skel.so")
    assert lab.validate("SM8650", phone.serial, status=3)["targets"][0]["diagnosis"]["cause"] == "skel_load_failed"
    (phone.vendor_libraries / "libcdsprpc.so").unlink()
    checks = lab.doctor(phone)
    assert re.match(r"FIX: .*libQnnHtpV75Skel.so is missing.*skel_load_failed", checks["HTP copy"])
    assert re.match(r"FIX: no /vendor/lib64/libcdsprpc.so", checks["FastRPC"])

    jobs = [lab.validate("SM8650", phone.serial, "--no-wait") for _ in range(2)]
    lab.await_state(phone, "QUARANTINED")
    (phone.storage / "before").unlink()
    for job in jobs:
        wait_for(lambda job=job: lab.service.json("job", job["id"])["state"] == "STATE_SUCCEEDED", "the trial to pass")


def test_a_hot_phone_waits_to_measure(lab):
    (phone,) = lab.enroll("SM8650")
    phone.set_command("dumpsys", "echo '  level: 80'; echo '  temperature: 415'")
    wait_for(lambda: "80%, 41.5 C" in lab.service.cli("devices").stdout, "the readings")
    assert lab.validate("SM8650", phone.serial)["state"] == "STATE_SUCCEEDED"
    job = lab.validate("SM8650", phone.serial, "--profile", "--no-wait")
    reason = "cannot measure yet: its battery is at 41.5 C, above 35 C"
    wait_for(lambda: reason in lab.service.json("job", job["id"])["waitingReason"], "the job to wait")
    lab.service.cli("device", "set", phone.serial, "--max-celsius", "42")
    wait_for(lambda: attempts_to_run(lab.service.json("job", job["id"])), "the step to start")


def test_a_job_waits_for_a_phone_that_is_offline_or_whose_farm_has_stopped(lab):
    (phone,) = lab.enroll("QCS9100")
    phone.kill()
    lab.await_state(phone, "UNAVAILABLE")
    job = lab.service.json("compile", lab.model, "--soc", "QCS9100", "--validate", "--no-wait")["id"]

    def await_reason(words):
        wait_for(lambda: words in lab.service.json("job", job)["waitingReason"], f"the reason '{words}'")

    await_reason(f"device {phone.serial} is unavailable: ")
    lab.service.stop("farm", signal.SIGTERM)
    await_reason("its farm has stopped; to go on without it, submit again with `--on emulator`")
    lab.service.start("farm")
    phone.restart()
    wait_for(lambda: lab.service.json("job", job)["state"] == "STATE_SUCCEEDED", "the phone to run it")


def test_sigterm_lets_a_run_end_and_a_second_one_hands_it_back(lab):
    (phone,) = lab.enroll("SM8650", label="draining")
    running, may_end = phone.storage / "running", phone.storage / "may-end"
    (phone.storage / "before").write_text(HOLD)
    job = lab.validate("SM8650", "draining", "--no-wait")["id"]
    log = lab.service.folder / "farm.log"

    def drain():
        wait_for(running.exists, "the runner")
        running.unlink()
        before = log.read_text().count("draining: ")
        lab.service.processes["farm"].terminate()
        wait_for(lambda: log.read_text().count("draining: ") > before, "the farm to drain")

    drain()
    assert lab.service.stop("farm", signal.SIGTERM) == 0
    assert "handed back unfinished" in lab.service.cli("logs", job).stdout
    lab.service.start("farm")
    drain()
    may_end.touch()
    assert lab.service.processes["farm"].wait(60) == 0
    lab.service.start("farm")
    ended = lab.service.json("job", job)
    assert (ended["state"], attempts_to_run(ended)) == ("STATE_SUCCEEDED", 2)
