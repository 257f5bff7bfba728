"""The manual is current, holds together, and stays short."""

import re
import subprocess

import pytest

from deploy import reference_pages
from deploy.reference_pages import ROOT
from tests.support.service import BIN

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REGENERATE = "Run python3 deploy/reference_pages.py."
# Of kubectl, docker, helm, curl, cmake, systemctl and the benchmarks.
FOREIGN_FLAGS = {
    *("--build", "--detach", "--scale", "--target", "--security-opt", "--values", "--now", "--list", "--page"),
    *("--from-literal", "--from-env-file", "--from-file", "--install", "--prefix"),
}


def tracked(*patterns):
    return [
        ROOT / name for name in subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True).split()
    ]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_the_page_of_flags_is_current():
    assert (ROOT / "docs/flags.md").read_text() == reference_pages.flags_page(BIN), REGENERATE


def test_the_page_of_causes_is_current():
    assert (ROOT / "docs/causes.md").read_text() == reference_pages.causes_page(), REGENERATE


@pytest.mark.parametrize(
    "command", ["hexforge compile", "hexforge up", "hexforge-server", "hexforge-worker", "hexforge-farm kit"]
)
def test_the_page_of_flags_loses_no_flag_of_a_commands_help(command):
    program, *words = command.split()
    printed = subprocess.check_output([BIN / program, *words, "--help"], text=True)
    flags = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", printed, re.MULTILINE)) - {"--help", "--version"}
    page = (ROOT / "docs/flags.md").read_text()
    assert len(flags) > 10
    assert [flag for flag in flags if not re.search(rf"^- `(-\w,)?{flag}[ ,`].*: \S", page, re.MULTILINE)] == []


def test_the_manual_names_no_flag_that_the_programs_lack():
    def flags(page):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", page.read_text()))

    # The last is that of a bundle's run.sh.
    known = flags(ROOT / "docs/flags.md") | FOREIGN_FLAGS | {"--any-soc"}
    assert {page.name: flags(page) - known for page in MANUAL if flags(page) - known} == {}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page, path, anchor)
        for page in tracked("*.md")
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_every_page_that_the_code_names_exists():
    named = subprocess.check_output(["git", "grep", "-Ioh", r"\bdocs/[a-z]*\.md", "--", ":!*.log"], cwd=ROOT, text=True)
    assert [name for name in set(named.split()) if not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL[1:]) <= {path for path, _ in links(MANUAL[0])}


def test_the_manual_has_at_most_18000_words():
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 18_000
