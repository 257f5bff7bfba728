"""Gives a stopped server's SQLite database a long history and a long queue, by copying the rows of real jobs."""

import sqlite3
from contextlib import closing
from pathlib import Path

# The multipliers are odd, so ids are unique, and as scattered as random ones. Past 1.2 million, the products overflow.
_COPIES = """
    INSERT INTO copies WITH RECURSIVE numbers(n) AS (SELECT :first UNION ALL SELECT n + 1 FROM numbers WHERE n < :last)
    SELECT n, m.job_seq, m.job, m.step, m.lease, printf('%012x', n * 0x5e3779b97f5 % (1 << 48)),
        printf('%016x', n * 0x3c6ef372fe9 % (1 << 48)), printf('%032x', n * 0x6a09e667f3b % (1 << 48))
    FROM numbers CROSS JOIN originals m WHERE m.queued = :queued AND m.place = n % :kinds
"""
_RENAMED = "CAST(replace(replace(record, c.{0}, c.new_{0}), c.{1}, c.new_{1}) AS BLOB)"
_ROWS = {
    "jobs (seq, id, project, request_id, state, record)": (
        f"c.seq, new_job, project, new_lease, state, {_RENAMED.format('job', 'step')}",
        "jobs t WHERE t.seq = c.job_seq",
    ),
    "job_tags": ("project, tag, c.seq", "job_tags t WHERE t.job_seq = c.job_seq"),
    "job_words": (
        "c.seq, iif(word = CAST(job AS BLOB), CAST(new_job AS BLOB), word), project",
        "job_words t WHERE t.job_seq = c.job_seq",
    ),
    "steps (seq, id, project, lane, record)": (
        f"c.seq, new_step, project, lane, {_RENAMED.format('step', 'lease')}",
        "steps t WHERE t.id = step",
    ),
    "leases (id, holder, record)": (
        f"new_lease, holder, {_RENAMED.format('step', 'lease')}",
        "leases t WHERE t.id = lease",
    ),
    "waiters": ("new_step, new_job, priority", "waiters t WHERE t.step_id = step"),
    "pins": ("project, sha256, new_job", "pins t WHERE t.holder = job"),
}


def _list_originals(database: sqlite3.Connection, jobs: list[dict[str, str]], queued: bool) -> None:
    for place, job in enumerate(jobs):
        (seq,) = database.execute("SELECT seq FROM jobs WHERE id = ?", (job["id"],)).fetchone()
        lease = database.execute("SELECT id FROM leases WHERE instr(record, ?)", (job["step"].encode(),)).fetchone()
        row = (queued, place, seq, job["id"], job["step"], lease[0] if lease else "no lease")
        database.execute("INSERT INTO originals VALUES (?, ?, ?, ?, ?, ?)", row)


def fill(file: Path, ended: list[dict[str, str]], waiting: list[dict[str, str]], stored: int, queued: int) -> None:
    """Copies the jobs, each an `id` and its one `step`, until there are `stored`, of which `queued` wait.

    They are from `--no-cache`, so that no two steps need a key of their own. Logs are not copied.
    """
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000; BEGIN;
            CREATE TEMP TABLE originals (queued, place, job_seq, job, step, lease);
            CREATE TEMP TABLE copies (seq INTEGER PRIMARY KEY, job_seq, job, step, lease, new_job, new_step, new_lease)
        """)
        have, used = database.execute(
            "SELECT COUNT(*), MAX(MAX(seq), (SELECT MAX(seq) FROM steps)) FROM jobs"
        ).fetchone()
        to_wait = queued - len(waiting)
        for jobs, count, is_queued in ((ended, stored - have - to_wait, False), (waiting, to_wait, True)):
            _list_originals(database, jobs, is_queued)
            database.execute(
                _COPIES, {"first": used + 1, "last": used + count, "queued": is_queued, "kinds": len(jobs)}
            )
            used += count
        for target, (columns, source) in _ROWS.items():
            database.execute(f"INSERT INTO {target} SELECT {columns} FROM copies c CROSS JOIN {source}")
        database.execute("COMMIT")
        found = database.execute("SELECT COUNT(*), (SELECT COUNT(*) FROM steps WHERE lane IS NOT NULL) FROM jobs")
        if (counts := found.fetchone()) != (stored, queued):
            raise SystemExit(f"the database has {counts[0]} jobs, and {counts[1]} queued steps")
