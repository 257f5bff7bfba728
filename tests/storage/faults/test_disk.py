"""The embedded server's disk fills up, fails and loses power."""

import hashlib
import itertools
import random

import pytest

from tests.storage.faults.disk import Disk
from tests.storage.faults.witness import Witness
from tests.support.service import wait_for


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path / "disk")


@pytest.fixture
def witness(tmp_path, disk):
    witness = Witness(tmp_path, "--lease-time", "3s")
    witness.service.data = disk.live / "data"
    witness.service.environment["HEXFORGE_CONFIG"] = str(witness.service.data / "client.toml")
    witness.service.variables["server"] = disk.variables
    with witness:
        yield witness


def cut_the_power(witness, disk, dice=None):
    witness.service.stop("server")
    disk.lose_power(dice)
    witness.restart_server()


def one_job(witness):
    """Gives the refusal, or nothing. What is refused is asked for again at once."""
    number = witness.new_model()
    refusal = witness.submit(number)
    assert not refusal or witness.submit(number) == ""
    witness.collect(number)
    return refusal


def test_the_disk_forgets_exactly_what_was_not_synced(witness, disk):
    tokens = witness.service.config
    (witness.service.data / "unsynced").write_text("entry")
    with (witness.service.data / "client.toml").open("a") as file:
        file.write("unsynced = true\n")
    witness.service.stop("server")
    disk.lose_power()
    assert not (witness.service.data / "unsynced").exists()
    assert witness.service.config == tokens


@pytest.mark.parametrize("killed_after", ["renaming the blob", "making its folder"])
def test_a_job_is_not_accepted_on_what_a_killed_server_left_unsynced(witness, disk, killed_after):
    witness.service.stop("worker")
    number = witness.new_model()
    model = witness.models[number].read_bytes()
    digest = hashlib.sha256(model).hexdigest()
    blob = witness.service.data / "blobs/default" / digest[:2] / digest
    witness.service.stop("server")
    disk.settle()
    blob.parent.mkdir(parents=True)
    if killed_after == "renaming the blob":
        blob.with_suffix(".part").write_bytes(model)
        disk.settle()
        blob.with_suffix(".part").rename(blob)
    witness.restart_server()
    assert witness.submit(number) == ""
    cut_the_power(witness, disk)
    assert blob.read_bytes() == model


def test_a_full_disk_refuses_new_work_serves_old_results_and_recovers_by_itself(witness, disk):
    one_job(witness)
    witness.submit_and_hold(witness.new_model())
    disk.plan.full = True
    witness.hold.unlink()
    refusal = witness.submit(witness.new_model())
    assert "disk is full" in refusal or "No space left" in refusal
    witness.collect(0)
    log = witness.folder / "worker.log"
    wait_for(lambda: "disk is full" in log.read_text() or "No space left" in log.read_text(), "the worker to meet it")
    disk.plan.full = False
    witness.verify()
    assert [step["attempts"] for step in witness.ended[1]["steps"] if step["kind"] == "STEP_KIND_COMPILE"] == [1]


def test_each_sync_of_a_job_may_fail_and_the_power_after_it(witness, disk):
    for nth in itertools.count(1):
        disk.plan.syncs.fail(nth)
        refusal = one_job(witness)
        assert not refusal or "Input/output error" in refusal
        if not disk.plan.syncs.mend():
            break
        cut_the_power(witness, disk)
    assert nth > 8
    witness.verify()


def test_any_write_of_a_job_may_fail_half_way(witness, disk):
    before = disk.plan.writes.calls
    one_job(witness)
    writes = disk.plan.writes.calls - before
    failed = 0
    for nth in random.Random(1).sample(range(1, writes), 24):
        disk.plan.writes.fail(nth)
        refusal = one_job(witness)
        assert not refusal or "Input/output error" in refusal
        failed += disk.plan.writes.mend()
    assert failed >= 12
    cut_the_power(witness, disk)
    witness.verify()


@pytest.mark.parametrize("some_survive", [False, True])
def test_the_power_may_fail_at_any_sync(witness, disk, some_survive):
    dice = random.Random(2)
    for _ in range(6):
        # From this one on no sync returns well, so the server promises nothing more before it dies.
        disk.plan.syncs.fail(dice.randrange(1, 24), times=10**9)
        clients = {number: witness.start_submitting(number) for number in (witness.new_model(), witness.new_model())}
        wait_for(lambda: disk.plan.syncs.calls >= disk.plan.syncs.first, "that sync", pause=0.005)
        witness.service.stop("server")
        assert disk.plan.syncs.mend()
        disk.lose_power(dice if some_survive else None)
        witness.restart_server()
        for number, client in clients.items():
            witness.finish_submitting(number, client)
    witness.verify()
