"""Reads back what the vendor's native code prints, which is the only place where it says what went wrong."""

import collections
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO

from hexforge_toolchain.step import print_failing_node

_ERROR_LINE = re.compile(r"^.*(?:ERROR|<E>|\[E:).*$", re.MULTILINE)
_MEMORY_FIGURE = re.compile(rb"\b(spill_bytes|fill_bytes|write_total_bytes|read_total_bytes)=(\d+)")
# QNN gives its memory figures only among thousands of other lines, which would bury the rest of the log.
_CHATTER = (
    r"^(?!.*(<E>|ERROR))(\[INFO\] \[Qnn ExecuTorch\]|\[WARNING\] \[Qnn ExecuTorch\].*(<W>|:WARNING:)"
    r"|.*\[[VI]:onnxruntime:|====== DDR|\s*$)"
)
_STDERR = 2


@contextlib.contextmanager
def _stderr_to(file: IO[bytes]) -> Iterator[None]:
    sys.stderr.flush()
    saved = os.dup(_STDERR)
    os.dup2(file.fileno(), _STDERR)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, _STDERR)
        os.close(saved)


def errors_of(action: Callable[[], object]) -> list[str]:
    """Runs `action`, and returns its error lines instead of printing them."""
    with tempfile.TemporaryFile() as file:
        with _stderr_to(file):
            action()
        file.seek(0)
        return _ERROR_LINE.findall(file.read().decode(errors="replace"))


class Recording:
    """A copy of stderr. Another process makes it, so the log keeps its last lines when the compiler crashes."""

    def __init__(self, copy: IO[bytes], stop: Callable[[], None]) -> None:
        self._copy = copy
        self._stop = stop

    def memory_figures(self) -> dict[str, int]:
        """Ends the copy, and sums what QNN printed of each graph's memory traffic. It does so at its info level."""
        self._stop()
        figures: collections.Counter[str] = collections.Counter()
        for line in self._copy:
            if found := _MEMORY_FIGURE.search(line):
                figures[found[1].decode()] += int(found[2])
        return dict(figures)

    def name_failing_node(self, error: Exception, nodes: Mapping[str, tuple[str, str]]) -> str:
        """Ends the copy, and prints and gives the first of `nodes`, (operator, source) by name, in an error."""
        self._stop()
        # The log also has errors about nodes that only fell back to the CPU.
        lines = _ERROR_LINE.findall(self._copy.read().decode(errors="replace"))
        # Once one node has no room, QNN says of all the others that it could not create them.
        for line in [str(error), *sorted(lines, key=lambda line: "bytes of TCM" not in line)]:
            for word in re.findall(r"[\w/.]*\w", line):
                if (name := word.partition("_token_")[0]) in nodes:
                    print_failing_node(name, *nodes[name])
                    return str(name)
        return ""


@contextlib.contextmanager
def recorded() -> Iterator[Recording]:
    with tempfile.NamedTemporaryFile() as copy, contextlib.ExitStack() as running:
        pipeline = ["sh", "-c", 'tee "$1" | LC_ALL=C grep --line-buffered -avP "$2"', "sh", copy.name, _CHATTER]
        tee = running.enter_context(subprocess.Popen(pipeline, stdin=subprocess.PIPE, stdout=_STDERR))
        assert tee.stdin
        running.enter_context(_stderr_to(tee.stdin))
        yield Recording(copy, running.close)
