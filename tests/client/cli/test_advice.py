"""What the diagnosis rules tell users to type exists."""

import functools
import re
import subprocess
import tomllib
from pathlib import Path

from tests.support.service import BIN

RULES = Path(__file__).parents[3] / "common/qnn/diagnosis/rules"
# Other programs' flags have underscores.
FLAG = re.compile(r"--[a-z-]+\b(?!_)(?<!-)(?![\w-])")


def sentences():
    for path in RULES.glob("*.toml"):
        book = tomllib.loads(path.read_text())
        fixes = [rule.get("fix", []) for rule in book.get("rule", [])]
        for fix in [*fixes, *book.get("advice", {}).values(), *book.get("further", {}).values()]:
            yield from (
                [fix] if isinstance(fix, str) else (each if isinstance(each, str) else each["say"] for each in fix)
            )


@functools.cache
def flags_of(program, *command):
    shown = subprocess.run([BIN / program, *command, "--help"], capture_output=True, text=True, check=True).stdout
    return set(FLAG.findall(shown))


def test_every_command_and_flag_in_advice_exists():
    known = set().union(*(flags_of("hexforge", command) for command in ("compile", "llm", "run", "up")))
    commands = set()
    for sentence in sentences():
        for program, command, rest in re.findall(r"`(hexforge(?:-farm)?) (\w+)([^`]*)`", sentence):
            commands.add(command)
            assert set(FLAG.findall(rest)) <= flags_of(program, command), sentence
        named = set(FLAG.findall(re.sub(r"`[^`]*`", "", sentence)))
        assert {flag for flag in named if flag.replace("--no-", "--") not in known} <= known, sentence
    assert {"bundle", "doctor"} <= commands
