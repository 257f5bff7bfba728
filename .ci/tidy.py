"""Runs clang-tidy on the files that have changed since they last passed on this machine.

A file has changed if it, a header of ours that it includes, .clang-tidy or clang-tidy's version has. Arguments, if
any, are the folders or files to look at.

Nearly all of clang-tidy's time goes into the libraries' headers, so files with the same flags are read as one. A group
that does not pass, which two private names that clash are enough for, is split until its files stand alone.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ["HEXFORGE_HOME"]) / "tidy-passed"
TIDY = "clang-tidy-19"
# Without the precompiled headers, an include that a file lacks shows.
PRELUDE = re.compile(r"( -Xclang)? -include(-pch)? (-Xclang )?\S+/cmake_pch\.hxx\S*")

Flags = tuple[str, ...]


@functools.cache
def digest(path: Path) -> str:
    text = path.read_text()
    headers = [ROOT / name for name in re.findall(r'^#include "(.+)"', text, re.MULTILINE)]
    return hashlib.sha256("".join([text, *(digest(h) for h in headers if h.exists())]).encode()).hexdigest()


@functools.cache
def settings() -> str:
    return subprocess.check_output([TIDY, "--version"], text=True) + (ROOT / ".clang-tidy").read_text()


def stamp(path: Path) -> Path:
    return PASSED / hashlib.sha256((settings() + digest(path)).encode()).hexdigest()


def read_flags() -> dict[Path, Flags]:
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    commands = {Path(entry["file"]): PRELUDE.sub("", entry["command"].split(" -o ")[0]) for entry in entries}
    return {path: tuple(shlex.split(command)[1:]) for path, command in commands.items()}


def check(flags: Flags, paths: list[Path]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as group:
        group.writelines(f'#include "{path}"\n' for path in paths)
        group.flush()
        source = group.name if len(paths) > 1 else paths[0]
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source), "--", *flags]
        result = subprocess.run(command, cwd=ROOT / "build", capture_output=True, text=True)
    if result.returncode == 0:
        for path in paths:
            stamp(path).touch()
        return True
    if len(paths) == 1:
        print(result.stdout, result.stderr, flush=True)
        return False
    blamed = [path for path in paths if re.search(rf"{re.escape(str(path))}:\d+:\d+: error", result.stdout)]
    if not 0 < len(blamed) < len(paths):
        blamed = paths[: len(paths) // 2]
    passed = [check(flags, part) for part in (blamed, [path for path in paths if path not in blamed])]
    return all(passed)


def main(chosen: list[str]) -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    flags = read_flags()
    listed = subprocess.check_output(["git", "ls-files", *chosen], cwd=ROOT, text=True).splitlines()
    sources = [ROOT / name for name in listed if name.endswith(".cc")]
    if unbuilt := [str(path) for path in sources if path not in flags]:
        print("clang-tidy cannot check what no target builds:", *unbuilt)
        return 1
    changed = [path for path in sources if not stamp(path).exists()]
    print(f"clang-tidy: {len(changed)} of {len(sources)} files have changed", flush=True)
    groups: dict[Flags, list[Path]] = defaultdict(list)
    for path in changed:
        groups[flags[path]].append(path)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, groups.keys(), groups.values()))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
