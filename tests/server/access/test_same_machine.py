"""The calls with which a program on the server's machine passes files by their paths."""

import hashlib
import os
import secrets
from pathlib import Path

import pytest

from tests.server.access.company import describe, running_company

MACHINE = hashlib.sha256(Path("/proc/sys/kernel/random/boot_id").read_bytes()).hexdigest()


@pytest.fixture
def company(tmp_path):
    with running_company(tmp_path) as company:
        yield company


@pytest.fixture
def holder(company):
    worker = company.worker().announce()
    company.member("submitter").submit(company.model())
    return worker, worker.claim()


def offer(folder):
    data = secrets.token_bytes(100)
    file = describe(data)
    (path := folder / f"{file['sha256']}.offered").write_bytes(data)
    return path, {"sha256": file["sha256"], "size_bytes": len(data), "machine": MACHINE, "folder": str(folder)}


def test_a_path_is_told_only_on_this_machine_and_only_within_the_callers_reach(company, holder):
    (worker, lease), owner = holder, company.member("submitter")
    asked = {"sha256": owner.upload(b"private")["sha256"], "machine": MACHINE}
    assert Path(owner.ask("LocateBlob", **asked).path).read_bytes() == b"private"
    assert not Path(company.member("submitter", "other").ask("LocateBlob", **asked).path).exists()
    assert worker.code("LocateBlob", lease.id, **asked) == "PERMISSION_DENIED"
    for machine in "", "0" * 64:
        assert owner.code("LocateBlob", **asked | {"machine": machine}) == "FAILED_PRECONDITION"


def test_an_offered_file_becomes_the_blob_itself(company, holder, tmp_path):
    (worker, lease), (path, request) = holder, offer(tmp_path)
    os.link(path, tmp_path / "output")
    worker.ask("AdoptBlob", lease.id, **request)
    stored = company.admin.ask("LocateBlob", sha256=request["sha256"], machine=MACHINE).path
    assert Path(stored).samefile(tmp_path / "output")
    assert company.admin.download(request["sha256"]) == (tmp_path / "output").read_bytes()


def test_an_offered_file_with_other_bytes_is_never_served(company, holder, tmp_path):
    (worker, lease), (path, request) = holder, offer(tmp_path)
    path.write_bytes(bytes(100))
    worker.ask("AdoptBlob", lease.id, **request)
    assert company.admin.code("DownloadBlob", sha256=request["sha256"]) == "DATA_LOSS"


def test_no_other_file_is_taken_and_none_from_anyone_else(company, holder, tmp_path):
    (worker, lease), (path, request) = holder, offer(tmp_path)
    assert company.admin.code("AdoptBlob", **request) == "FAILED_PRECONDITION"
    assert worker.code("AdoptBlob", **request) == "FAILED_PRECONDITION"
    for change in {"machine": "0" * 64}, {"size_bytes": 99}:
        assert worker.code("AdoptBlob", lease.id, **request | change) == "FAILED_PRECONDITION"
    other = path.rename(tmp_path / "another file")
    assert worker.code("AdoptBlob", lease.id, **request | {"folder": f"{other}\0"}) == "INVALID_ARGUMENT"
    path.symlink_to(other)
    assert worker.code("AdoptBlob", lease.id, **request) == "FAILED_PRECONDITION"
    assert other.exists()
    assert company.admin.code("DownloadBlob", sha256=request["sha256"]) == "NOT_FOUND"
