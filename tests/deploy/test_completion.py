"""The completion scripts, each in its real shell."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest

from tests.deploy.files import ROOT, run, tools
from tests.support.service import BIN, wait_for

SCRIPTS = ROOT / "deploy/completion"
START = {
    "bash": (["bash", "--norc"], f"source {shlex.quote(str(SCRIPTS / 'hexforge.bash'))}"),
    "zsh": (["zsh", "-f"], f"bindkey -e; fpath+={shlex.quote(str(SCRIPTS))}; autoload compinit; compinit -uD"),
}
# A line editor turns bracketed paste on as it starts to read, and off as it runs the line.
READING, RUNNING = b"\x1b[?2004h", b"\x1b[?2004l"
LINES = {
    "hexforge compi": "compile",
    "hexforge --config x.toml compile --no-htp-fo": "--no-htp-fold-relu",
    "hexforge compile --validate mod": "model.onnx",
    "hexforge --config com": "common.toml",
}


def offers(*words):
    return {line.partition("\t")[0] for line in run(BIN / "hexforge", "__complete", *words).splitlines()}


@pytest.fixture
def user(tmp_path):
    tools()
    for name in ("model.onnx", "common.toml"):
        (tmp_path / name).touch()
    return {"cwd": tmp_path, "env": {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "xterm"}}


def test_it_offers_the_commands_and_flags_that_the_help_lists():
    commands = set(re.findall(r"^  ([a-z][a-z-]*)   ", run(BIN / "hexforge", "--help"), re.MULTILINE))
    assert offers("") == commands > {"up", "setup"}
    for command in ("compile", "up", "sqnr"):
        names = re.findall(r"^  (-\S+)", run(BIN / "hexforge", command, "--help"), re.MULTILINE)
        assert offers(command, "-") == set(",".join(names).replace("{false}", "").split(","))


@pytest.mark.parametrize("shell", START)
def test_tab_completes_commands_flags_and_files(shell, user):
    command, setup = START[shell]
    terminal, its_end = pty.openpty()
    done = user["cwd"] / "done"
    seen = bytearray()

    def type_and_wait(keys, condition):
        def holds():
            while select.select([terminal], [], [], 0)[0]:
                seen.extend(os.read(terminal, 4096))
            return condition()

        seen.clear()
        os.write(terminal, keys.encode())
        wait_for(holds, f"{shell} to take {keys!r}", seconds=60)

    def at_next_prompt():
        return READING in seen.partition(RUNNING)[2]

    with subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=its_end, stdout=its_end, stderr=its_end, **user
    ) as process:
        try:
            type_and_wait("", lambda: READING in seen)
            type_and_wait(f"{setup}\n", at_next_prompt)
            for line, word in LINES.items():
                type_and_wait(f"{line}\t\x01echo >done \n", at_next_prompt)
                assert done.read_text().split() == [*line.split()[:-1], word]
        finally:
            process.kill()
            os.close(terminal)
            os.close(its_end)


def test_fish_completes_them_too(user):
    script = "source $argv[1]; for line in $argv[2..]; complete --do-complete $line; end"
    printed = run("fish", "--no-config", "-c", script, SCRIPTS / "hexforge.fish", *LINES, **user)
    assert [line.partition("\t")[0] for line in printed.splitlines()] == list(LINES.values())
