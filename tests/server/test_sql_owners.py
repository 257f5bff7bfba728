"""A table's SQL lives in one file, its owner's."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

SERVER = Path(__file__).parents[2] / "server"
OWNERS = {
    "access/admin_log.cc": {"admin_log"},
    "access/projects.cc": {"projects"},
    "access/sessions.cc": {"sessions"},
    "access/tokens.cc": {"tokens"},
    "cache/blob_table.cc": {"blobs", "blob_total", "pins"},
    "cache/results.cc": {"results"},
    "jobs/job_table.cc": {"jobs", "job_tags"},
    "jobs/kind/estimate_table.cc": {"estimates"},
    "jobs/kind/preflight.cc": {"models"},
    "jobs/search.cc": {"job_words"},
    "jobs/tally.cc": {"job_days", "cause_days"},
    "regression/baselines.cc": {"baselines"},
    "regression/batch_table.cc": {"batches", "batch_entries", "cells"},
    "scheduler/devices.cc": {"devices"},
    "scheduler/fleet.cc": {"workers"},
    "scheduler/leases.cc": {"leases"},
    "scheduler/locality.cc": {"kept_inputs"},
    "scheduler/quarantine.cc": {"known_good"},
    "scheduler/queue.cc": {"shares"},
    "scheduler/step_log.cc": {"logs"},
    "scheduler/steps.cc": {"steps", "lanes", "waiters"},
    "scheduler/toolchains.cc": {"toolchains"},
    "store/installation.h": {"installation"},
}
# Their statements are made from the schema, or from a list of references, and serve any table.
GENERIC = {"upkeep/check.cc", "upkeep/copy.cc", "upkeep/tables.cc"}


def tables():
    with closing(sqlite3.connect(":memory:")) as database:
        for migration in sorted((SERVER / "store/migrations").glob("*.sql"), key=lambda path: int(path.stem)):
            database.executescript(migration.read_text())
        return {name for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")}


def statements():
    """Each file, with the text of the string literals in each of its C++ statements."""
    for path in sorted([*SERVER.rglob("*.cc"), *SERVER.rglob("*.h")]):
        text = ""
        for token in re.findall(r"""//.*|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\\n])*"|InsertRows|;""", path.read_text()):
            if token == ";":
                yield path.relative_to(SERVER).as_posix(), text
                text = ""
            elif token == "InsertRows":
                text += "INSERT INTO "
            elif token[0] == '"':
                text += token[1:-1].strip() + " "


def named(keywords, text):
    return set(re.findall(rf"\b(?:{keywords}) (\w+)", text)) & TABLES


TABLES = tables()
STATEMENTS = list(statements())


def test_every_table_has_one_owner():
    assert sorted(table for owned in OWNERS.values() for table in owned) == sorted(TABLES)


def test_only_owners_and_the_generic_code_hold_sql():
    holders = {file for file, text in STATEMENTS if re.search(r"\b(SELECT|INSERT INTO|UPDATE|FROM|WHERE) ", text)}
    assert {file for file in holders if file in OWNERS or not file.startswith("store/")} == {*OWNERS, *GENERIC}


def test_each_table_is_written_by_its_owner_alone():
    writes = {(file, table) for file, text in STATEMENTS for table in named("INSERT INTO|UPDATE|DELETE FROM", text)}
    assert writes == {(file, table) for file, owned in OWNERS.items() for table in owned}


def test_a_statement_names_another_files_table_only_to_join_it_to_its_own():
    for file, text in STATEMENTS:
        used = named("FROM|JOIN|INTO|UPDATE", text)
        assert not used or used & OWNERS.get(file, set()), f"{file}: {text}"
