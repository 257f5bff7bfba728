"""Today's server on the data folders that earlier ones wrote. A stored folder never changes."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.server.upgrades.store_folder import FOLDERS, TOKEN
from tests.support.api import Api
from tests.support.service import Service

LATEST = len(list((Path(__file__).parents[3] / "server/store/migrations").glob("*.sql")))
STORED = sorted(int(folder.name) for folder in FOLDERS.iterdir())


def test_every_schema_from_the_first_released_has_a_stored_folder():
    assert set(range(6, LATEST + 1)) <= set(STORED), "run store_folder.py on a build with the new migration"


@pytest.mark.parametrize("version", STORED)
def test_a_stored_folder_keeps_its_token_jobs_queue_and_files(version, tmp_path):
    data = shutil.copytree(FOLDERS / str(version), tmp_path / "data")
    with closing(sqlite3.connect(data / "hexforge.db")) as database:
        database.executescript((data / "hexforge.sql").read_text())
        assert database.execute("PRAGMA user_version").fetchone() == (version,)
    before = json.loads((data / "jobs.json").read_text())
    assert [job["state"] for job in before] == ["STATE_QUEUED", "STATE_CANCELLED"]

    with Service(tmp_path, worker=None, farm=None) as service:
        service.environment["HEXFORGE_TOKEN"] = TOKEN
        after = service.json("jobs")["jobs"]
        for key in ("id", "state", "labels", "submitter", "createTime"):
            assert [job[key] for job in after] == [job[key] for job in before]
        assert [job["compile"]["socs"] for job in after] == [["SM8650"], ["SM8550"]]
        assert [job["id"] for job in service.json("jobs", "--label", "fate=waiting")["jobs"]] == [before[0]["id"]]
        waiting = service.json("job", before[0]["id"])
        assert waiting["missingInputs"] == []
        assert "no worker" in waiting["waitingReason"]

        (digest,) = (path.name for path in (FOLDERS / str(version) / "blobs/default").rglob("*") if path.is_file())
        pieces = Api(service).call("DownloadBlob", {"sha256": digest}, token=TOKEN)
        assert hashlib.sha256(b"".join(piece.data for piece in pieces)).hexdigest() == digest
        assert service.json("cancel", waiting["id"], status=None)["state"] == "STATE_CANCELLED"

    with closing(sqlite3.connect(data / "hexforge.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (LATEST,)
