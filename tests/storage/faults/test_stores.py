"""PostgreSQL and S3 misbehave under jobs, and stored bytes rot."""

import hashlib
import random
import signal
import tempfile
from pathlib import Path

import pytest

from tests.storage.faults.commit_cutter import FATES, CommitCutter
from tests.storage.faults.witness import Witness
from tests.support.service import wait_for


def on_the_stack(stack, folder):
    database = stack.postgres.create()
    variables = stack.seaweed.environment | {"HEXFORGE_DATABASE": database, "HEXFORGE_BLOBS": stack.seaweed.create()}
    return Witness(folder, postgres=stack.postgres, database=database, prefix=stack.rig.prefix, variables=variables)


def start_clients(witness, count):
    return {number: witness.start_submitting(number) for number in [witness.new_model() for _ in range(count)]}


def test_a_commit_without_an_answer_may_be_lost_made_or_late(stack, tmp_path):
    witness = on_the_stack(stack, tmp_path)
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as sockets, CommitCutter(Path(sockets), stack.postgres.folder, 3) as cutter:
        witness.service.environment["HEXFORGE_DATABASE"] = witness.database.replace(str(stack.postgres.folder), sockets)
        with witness:
            cutter.share = 0.25
            for number, client in start_clients(witness, 12).items():
                assert witness.finish_submitting(number, client) == ""
            jobs = [witness.collect(number) for number in witness.accepted]
            cutter.share = 0
            assert all(cutter.cuts[fate] >= 3 for fate in FATES), cutter.cuts
            assert [step["attempts"] for job in jobs for step in job["steps"]] == [1] * 12
            witness.verify()


@pytest.mark.parametrize("store", ["postgres", "seaweed"])
def test_a_store_may_crash_and_restart_under_jobs(stack, tmp_path, store):
    with on_the_stack(stack, tmp_path) as witness:
        assert witness.submit(witness.new_model()) == ""
        witness.collect(0)
        witness.submit_and_hold(witness.new_model())
        clients = start_clients(witness, 8)
        # Some are answered before the crash, and the others meet it at any point.
        clients[random.Random(4).choice(list(clients))].wait(180)
        getattr(stack, store).crash()
        witness.hold.unlink()
        wait_for(lambda: "waiting for it" in (tmp_path / "worker.log").read_text(), "the worker to meet the outage")
        getattr(stack, store).start()
        for number, client in clients.items():
            assert witness.finish_submitting(number, client) == ""
        witness.verify()


def test_a_client_that_starts_during_an_outage_of_the_blob_store_waits_for_it(stack, tmp_path):
    with on_the_stack(stack, tmp_path) as witness:
        stack.seaweed.crash()
        client = witness.start_submitting(number := witness.new_model())
        waits = any("cannot serve now" in line for line in client.stderr)
        stack.seaweed.start()
        assert (waits, witness.finish_submitting(number, client)) == (True, "")


@pytest.mark.parametrize("store", ["disk", "s3"])
def test_a_flipped_bit_is_never_served_and_its_blob_is_made_again(stack, tmp_path, store):
    dice = random.Random(5)
    witness = on_the_stack(stack, tmp_path) if store == "s3" else Witness(tmp_path)
    service = witness.service

    def flip_a_bit(content):
        digest, rotten = hashlib.sha256(content).hexdigest(), bytearray(content)
        rotten[dice.randrange(len(rotten))] ^= 1 << dice.randrange(8)
        if store == "s3":
            key = f"{service.environment['HEXFORGE_BLOBS'].split('/', 3)[3]}/default/{digest}"
            assert stack.seaweed.request("PUT", key, bytes(rotten))[0] == 200
        else:
            (service.data / "blobs/default" / digest[:2] / digest).write_bytes(rotten)

    with witness:
        service.stop("worker", signal.SIGINT)
        number = witness.new_model(weights=700_000)
        model = witness.models[number]
        assert witness.submit(number) == ""
        flip_a_bit(model.read_bytes())
        service.start("worker")
        wait_for(lambda: service.json("job", witness.accepted[number])["missingInputs"], "the job to miss its model")
        again = ["compile", model, "--soc", "SM8650", "--no-validate", "-o", tmp_path / "again"]
        service.cli(*again)
        witness.collect(number)

        binary = b"compiled " + model.read_bytes()
        flip_a_bit(binary)
        refusal = service.cli("fetch", witness.accepted[number], "-o", tmp_path / "rotten", status=3).stderr
        assert "_ctx.onnx" in refusal
        assert not [path for path in (tmp_path / "rotten").rglob("*") if path.is_file()]
        assert not service.json(*again)["targets"][0]["cacheHit"]
        assert (tmp_path / "again/SM8650/net0_ctx.onnx").read_bytes() == binary
        witness.collect(number)
