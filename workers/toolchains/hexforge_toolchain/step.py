"""What a running task tells the world besides its files: its stage, notices, repairs and failing node."""

from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from hexforge_toolchain.messages import Json


@dataclass(frozen=True)
class Shared:
    """A file that a worker passes from one compile to later ones."""

    # An earlier step's, if there is one.
    kept: Path | None
    # Where this step may leave its own.
    left: Path


@dataclass
class Step:
    outputs: Path
    set_stage: Callable[[str], None]
    # It takes the shortcuts of `tuned`.
    tuned: bool = False
    _: KW_ONLY
    # As in v1.CompileTask.
    lowering: Shared | None = None
    passes: Shared | None = None
    # Rewrites, by name.
    left_out: tuple[str, ...] = ()
    notices: list[Json] = field(default_factory=list)
    repairs: list[Json] = field(default_factory=list)
    # By precision.
    multiply_adds: Counter[str] = field(default_factory=Counter)

    def notice(self, notice_id: str, text: str) -> None:
        """Adds a Notice to the result, once, and prints it."""
        notice = {"id": notice_id, "text": text}
        if notice not in self.notices:
            self.notices.append(notice)
            print(f"[hexforge] notice: {text}", flush=True)


def print_failing_node(name: str, operator: str, source: str) -> None:
    """Prints the line from which the diagnosis takes its `operator` and `source`."""
    where = f" source: {source}" if source else ""
    print(f"[hexforge] failing node: {name} operator: {operator}{where}", flush=True)
