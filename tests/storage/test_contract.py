"""The C++ tests that need PostgreSQL or S3."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# tests/sanitizers/run gives another.
BUILD = Path(os.environ.get("HEXFORGE_TEST_BUILD", ROOT / "build"))


def run(stack, program, *flags):
    environment = {**os.environ, **stack.seaweed.environment}
    environment |= {"HEXFORGE_TEST_POSTGRES": stack.postgres.create(), "HEXFORGE_TEST_S3": stack.seaweed.create()}
    command = [*stack.rig.prefix, BUILD / "tests/bin" / program, "--gtest_brief=1", *flags]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[  PASSED  ] 0 tests" not in result.stdout
    return environment["HEXFORGE_TEST_POSTGRES"]


def test_both_databases_and_both_blob_stores_keep_the_contract(stack):
    run(stack, "contract_test")


@pytest.mark.parametrize("program", ["server_test"])
def test_the_servers_own_tests_pass_on_postgres(stack, program):
    database = run(stack, program, "--gtest_filter=-*Sqlite*")
    assert int(stack.postgres.sql(database, "SELECT COUNT(*) FROM pg_tables WHERE tablename = 'jobs'")[0]) > 1
