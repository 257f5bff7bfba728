"""Eviction in a bucket that keeps versions, where a plain DELETE only hides an object."""

import hashlib
import json
import secrets
from xml.etree import ElementTree

import pytest

from tests.storage.test_installation import Installation, until_it_answers
from tests.support.service import wait_for

MIB = 1 << 20


class Bucket:
    """A new one, with an installation that keeps its blobs there."""

    def __init__(self, stack, folder):
        self.seaweed = stack.seaweed
        self.name = f"versions-{secrets.token_hex(4)}"
        self.folder = folder
        self.installation = Installation(stack, folder / "installation")
        self.installation.flags = ["--blobs", f"s3://{self.name}/blobs"]
        self.request("PUT", "")

    def request(self, method, key, body=b""):
        status, answer = self.seaweed.request(method, key, body, self.name)
        assert status in (200, 204), answer
        return answer

    def set_versioning(self, status):
        body = f"<VersioningConfiguration><Status>{status}</Status></VersioningConfiguration>"
        self.request("PUT", "?versioning=", body.encode())

    def deny(self, action):
        resources = [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"]
        statement = {"Effect": "Deny", "Principal": "*", "Action": action, "Resource": resources}
        self.request("PUT", "?policy=", json.dumps({"Version": "2012-10-17", "Statement": [statement]}).encode())

    def listed(self, kind):
        """The last part of the key of each Version or DeleteMarker of the default project."""
        listing = ElementTree.fromstring(self.request("GET", "?prefix=blobs%2Fdefault%2F&versions="))
        return [entry.findtext("{*}Key").rpartition("/")[2] for entry in listing.findall(f"{{*}}{kind}")]

    def upload(self, service, size):
        """Gives the digest of a file that takes most of the budget, and that preflight refuses."""
        junk = self.folder / "junk.onnx"
        junk.write_bytes(secrets.token_bytes(size))
        wait_for(lambda: service.cli("compile", junk, "--soc", "SM8650", status=None).returncode != 3, "room")
        return hashlib.sha256(junk.read_bytes()).hexdigest()

    def service(self):
        return self.installation.service("--blob-budget", "10M", "--pin-time", "1s")


@pytest.fixture
def bucket(stack, tmp_path):
    bucket = Bucket(stack, tmp_path)
    yield bucket
    # Each bucket takes some of SeaweedFS's few volumes.
    stack.seaweed.request("DELETE", "", bucket=bucket.name)


@pytest.mark.parametrize(
    ("before", "after"), [([], ["Enabled"]), (["Enabled"], []), (["Enabled"], ["Suspended"])], ids=str
)
def test_eviction_frees_every_version_however_versioning_was_switched(bucket, before, after):
    for status in before:
        bucket.set_versioning(status)
    with bucket.service() as service:
        until_it_answers(service)
        bucket.upload(service, 9 * MIB)
        for status in after:
            bucket.set_versioning(status)
        for size in (6 * MIB, 9 * MIB):
            latest = bucket.upload(service, size)
            assert bucket.listed("Version") == [latest]
    assert after == ["Suspended"] or bucket.listed("DeleteMarker") == []
    assert "problems: 0" in bucket.installation.command("check")


def test_a_repair_frees_what_earlier_evictions_hid_but_not_a_blob_that_someone_deleted(bucket):
    bucket.set_versioning("Enabled")
    with bucket.service() as service:
        until_it_answers(service)
        deleted = bucket.upload(service, 100)
    evicted = hashlib.sha256(b"evicted").hexdigest()
    bucket.request("PUT", f"blobs/default/{evicted}", b"evicted")
    for digest in (evicted, deleted):
        bucket.request("DELETE", f"blobs/default/{digest}")
    assert f"{evicted} is gone, but" in bucket.installation.command("check", "--repair")
    assert bucket.listed("Version") == [deleted]


def test_a_key_that_may_not_free_versions_is_refused_only_where_there_are_any(bucket):
    bucket.deny("s3:DeleteObjectVersion")
    with bucket.service() as service:
        until_it_answers(service)
        for _ in range(2):
            bucket.upload(service, 6 * MIB)
    bucket.set_versioning("Enabled")
    refusal = bucket.installation.command("--port", "0", "--http-port", "0", status=3)
    assert "s3:DeleteObjectVersion" in refusal and "AccessDenied" in refusal
