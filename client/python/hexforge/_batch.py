"""A batch on the server."""

import secrets
from collections.abc import Sequence
from typing import Literal

from hexforge._api import message
from hexforge._handle import Handle
from hexforge._plain import Field, plain
from hexforge._text import printable
from hexforge.errors import HexforgeError
from hexforge.results import Baseline, Cell, CellCounts, Outcome, Verdict

_CELLS_NAMED = 10


class Batch(Handle):
    """One run of a suite.

    Its attributes are those of the last snapshot, which `wait`, `done`, `refresh` and `cancel` renew.
    """

    _KIND = "Batch"

    suite = Field[str]()
    outcome = Field[Outcome | None]()
    """`passed`, `failed` or `unmeasured`, once it has ended."""
    summary = Field[str]()
    counts = Field[CellCounts]()
    timed_out = Field[bool]()

    @property
    def labels(self) -> dict[str, str]:
        return dict(self._snapshot.options.labels)

    def __str__(self) -> str:
        return printable(f"{self._title()} ({self.suite}): {self._status()}")

    def cells(self, *, outcome: Outcome | None = None, verdict: Verdict | None = None) -> list[Cell]:
        """As they are now, in the suite's order. `Client.get_job(cell.job_id)` has a cell's logs and artifacts."""
        request = message("ListCellsRequest", batch_id=self.id, page_size=1000, outcome=outcome, verdict=verdict)
        return [plain(Cell, cell) for cell in self._remote.connection.pages(request, "cells")]

    def report(self, format: Literal["table", "json", "junit", "markdown"] = "table") -> str:
        """As it is now, in the very words of `hexforge batch`."""
        pieces = self._remote.connection.read_all(message("RenderReportRequest", batch_id=self.id, format=format))
        return b"".join(piece.data for piece in pieces).decode()

    def rerun(self) -> "Batch":
        """A new batch that runs again what kept this one from passing, and carries over the rest."""
        request = message("RerunBatchRequest", id=self.id, request_id=secrets.token_hex(16))
        return Batch(self._remote, self._remote.connection.ask(request).batch)

    def save_baseline(self, name: str) -> Baseline:
        """Waits, and makes it the baseline of that name, whatever its outcome."""
        request = message("SaveBaselineRequest", name=name, batch_id=self.wait(check=False).id)
        return plain(Baseline, self._remote.connection.ask(request).baseline)

    def _status(self) -> str:
        return self.summary + (self.waiting_reason and f"; waiting: {self.waiting_reason}")

    def _failure(self) -> Exception:
        bad_verdicts = ("worse", "newly_failing", "too_little_data")
        cells = [cell for cell in self.cells() if cell.outcome != "passed" or cell.verdict in bad_verdicts]
        lines = [str(self), *(f"  {cell}" for cell in cells[:_CELLS_NAMED])]
        lines += [f"  and {len(cells) - _CELLS_NAMED} more"] if len(cells) > _CELLS_NAMED else []
        return BatchFailedError("\n".join(lines), self, cells)


class BatchFailedError(HexforgeError):
    """A cell failed, is worse than its baseline, or could not be measured. `cells` has those."""

    def __init__(self, message: str, batch: Batch, cells: Sequence[Cell]) -> None:
        super().__init__(message)
        self.batch = batch
        self.cells = list(cells)
