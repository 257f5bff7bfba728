"""Writes docs/flags.md from the programs' --help, and docs/causes.md from common/ids and the rewrites."""

import argparse
import re
import subprocess
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_PROGRAMS = ("hexforge", "hexforge-server", "hexforge-worker", "hexforge-farm")
# Other commands share their flags, and the page describes a flag where it first stands.
_FIRST_COMMANDS = ("compile", "tune", "run", "llm", "batch")
_NOTE = "<!-- Written by deploy/reference_pages.py. -->"
_FAULTS = {
    "INPUT": "Mistakes in the input",
    "MODEL": "Faults of the model",
    "MACHINE": "Faults of a machine",
    "UNSPECIFIED": "No cause found",
}


@dataclass(frozen=True)
class Entry:
    """A flag, an argument or a command, as --help lists it."""

    name: str
    value: str
    text: str


@dataclass(frozen=True)
class Help:
    summary: str
    arguments: str
    flags: list[Entry]
    commands: list[str]


def _entry(line: str, column: int) -> Entry:
    left, text = line.split("\n") if "\n" in line else (line[:column], line[column:])
    name, _, rest = left.strip().replace("{false}", "").partition(" ")
    notes = [f"`${variable}`" for variable in re.findall(r"\(Env:(\w+)\)", rest)]
    value = re.sub(r":INT in \[.*?\]|\(Env:\w+\)|REQUIRED|\.\.\.|Needs: \S+|^TEXT:", "", rest).strip()
    # A flag that may be repeated has no default: in its KEY=VALUE, the sign is the user's to type.
    if "=" in value and "..." not in rest:
        value, _, default = value.partition("=")
        notes.append(default)
    return Entry(name, value, text.strip() + (f" ({', '.join(notes)})" if notes else ""))


def _read_help(binaries: Path, words: list[str]) -> Help:
    # Some defaults lie in the user's home.
    variables = {"HEXFORGE_HOME": "/$HEXFORGE_HOME"}
    text = subprocess.check_output([binaries / words[0], *words[1:], "--help"], env=variables, text=True)
    summary, usage, *_ = text.splitlines()
    column = len(next(line for line in text.splitlines() if "-h,--help" in line).partition("Print")[0])
    flags, commands = [], []
    for title, block in re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE):
        # A long name pushes its text to the next line.
        lines = re.findall(r"^  \S.*(?:\n   .*)?", block, re.MULTILINE)
        entries = [_entry(line, column) for line in lines]
        if title.startswith(("Commands", "Subcommands")):
            commands += [entry.name for entry in entries]
        elif title == "Positionals":
            flags += [entry for entry in entries if entry.name == "ACTION"]
        elif not title.startswith("Example"):
            flags += [entry for entry in entries if entry.name not in ("-h,--help", "--version")]
    return Help(summary.rstrip("."), usage.partition("[OPTIONS]")[2].replace(" [SUBCOMMAND]", ""), flags, commands)


def _helps(binaries: Path) -> Iterator[tuple[str, Help]]:
    for program in _PROGRAMS:
        yield program, (whole := _read_help(binaries, [program]))
        for command in sorted(whole.commands, key=_place):
            yield f"{program} {command}", _read_help(binaries, [program, command])


def _place(command: str) -> tuple[int, str]:
    return _FIRST_COMMANDS.index(command) if command in _FIRST_COMMANDS else len(_FIRST_COMMANDS), command


def _code(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _shared(flags: list[Entry], of_compile: list[Entry]) -> str:
    """Names the flags that are described above, in the shorter of two ways."""
    lacking = [flag for flag in of_compile if flag not in flags]
    if set(flags) <= set(of_compile) and 0 < len(lacking) < len(flags):
        return f" It also takes the flags of `compile`, except {_names(lacking)}."
    return f" It also takes {_names(flags)}." if flags else ""


def _names(flags: list[Entry]) -> str:
    return _code([flag.name.split(",")[0] for flag in flags])


def flags_page(binaries: Path) -> str:
    parts = [
        f"# Commands and flags\n\n{_NOTE}",
        "A shared flag is described at the first command that takes it. Brackets hold its default, or the variable "
        "that sets it. Each command's `--help` adds examples.",
    ]
    helps = dict(_helps(binaries))
    own = {name: [flag for flag in each.flags if flag not in helps["hexforge"].flags] for name, each in helps.items()}
    described: set[Entry] = set()
    for command, each in helps.items():
        flags = each.flags if command in _PROGRAMS else own[command]
        shared = _shared([flag for flag in flags if flag in described], own["hexforge compile"])
        title = f"## {command}" if command in _PROGRAMS else f"### {command.removeprefix('hexforge ')}"
        parts += [title + each.arguments, f"{each.summary}.{shared}"]
        if new := [flag for flag in flags if flag not in described]:
            parts.append("\n".join(f"- `{f'{flag.name} {flag.value}'.strip()}`: {_escaped(flag.text)}" for flag in new))
        described.update(flags)
    return "\n\n".join(parts).replace("/$HEXFORGE_HOME", "$HEXFORGE_HOME") + "\n"


def _escaped(text: str) -> str:
    """Markdown would take <SOC> for a tag."""
    return text.replace("<", r"\<")


def causes_page() -> str:
    table = (ROOT / "common/ids/ids.def").read_text()
    faults = dict(re.findall(r'^CAUSE\(\w+, "(\w+)", (\w+)\)', table, re.MULTILINE))
    meanings = tomllib.loads((ROOT / "common/ids/meanings.toml").read_text())
    if unmatched := sorted(faults.keys() ^ meanings.keys()):
        raise SystemExit(f"These stand in only one of ids.def and meanings.toml in common/ids: {', '.join(unmatched)}")
    parts = [
        f"# Causes, notices and rewrites\n\n{_NOTE}",
        "A [diagnosis](diagnosis.md) names one of these causes. Each is listed under its usual fault.",
    ]
    for fault, title in _FAULTS.items():
        lines = [f"- `{cause}`: {meanings[cause]}" for cause in sorted(faults) if faults[cause] == fault]
        parts += [f"## {title}", "\n".join(lines)]
    notices = re.findall(r'^NOTICE\(\w+, "(\w+)"', table, re.MULTILINE)
    sources = (ROOT / "workers/toolchains/hexforge_toolchain/rewrites").glob("*/*.py")
    rewrites = {path.stem for path in sources if "\nREASON = " in path.read_text()}
    parts += [
        "## Notices",
        f"A notice fails nothing, and comes with its own explanation. These are the ids: {_code(sorted(notices))}.",
        "## Rewrites",
        f"A report gives the reason for each rewrite that it names. These are the names: {_code(sorted(rewrites))}.",
    ]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin", help="the folder of the programs")
    binaries = parser.parse_args().bin.resolve()
    (ROOT / "docs/flags.md").write_text(flags_page(binaries))
    (ROOT / "docs/causes.md").write_text(causes_page())


if __name__ == "__main__":
    main()
