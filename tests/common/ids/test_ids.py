"""The toolchain's Python names causes and notices by their strings, which no compiler checks."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
TABLE = re.findall(r'^(CAUSE|NOTICE)\(\w+, "(\w*)"', (ROOT / "common/ids/ids.def").read_text(), re.MULTILINE)


def named_ids(call: ast.Call) -> list[tuple[str, ast.expr | None]]:
    callee = ast.unparse(call.func).rpartition(".")[2]
    if callee == "Chosen":
        return [("NOTICE", key) for node in ast.walk(call) if isinstance(node, ast.Dict) for key in node.keys]
    kind = {"TaskError": "CAUSE", "notice": "NOTICE"}.get(callee)
    return [(kind, call.args[0])] if kind else []


def test_the_toolchain_names_only_ids_of_the_table():
    named = {
        (kind, name.value)
        for path in (ROOT / "workers/toolchains").rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call)
        for kind, name in named_ids(call)
        if isinstance(name, ast.Constant)
    }
    assert {("CAUSE", "bad_samples"), ("NOTICE", "prompt_cut"), ("NOTICE", "samples_held_out")} <= named
    assert not named - set(TABLE), "Add a line for each to common/ids/ids.def."


def test_no_id_is_listed_twice():
    assert len(TABLE) == len(set(TABLE))
