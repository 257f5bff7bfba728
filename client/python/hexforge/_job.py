"""A job on the server."""

import contextlib
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hexforge._api import Message, message
from hexforge._blobs import is_safe_name
from hexforge._connection import log
from hexforge._handle import Handle, Remote
from hexforge._inputs import Inputs
from hexforge._plain import Field
from hexforge._samples import Array
from hexforge._target_folder import FAILED, PREVIOUS, has_failed_binary, set_aside_older
from hexforge._text import printable
from hexforge.errors import EvictedError, HexforgeError, InputError, NotFoundError, ServiceError
from hexforge.options import StrPath
from hexforge.results import Diagnosis, File, Notice, Step, Target


class Job(Handle):
    """A compile, a language model's export or a run. `job["SM8650"]` is its result for that SoC.

    Its attributes are those of the last snapshot, which `wait`, `done`, `refresh` and `cancel` renew.
    """

    _KIND = "Job"

    targets = Field[list[Target]]()
    """One for each SoC, in the order asked for."""
    problems = Field[list[Diagnosis]]()
    """All that preflight found wrong."""
    steps = Field[list[Step]]()
    toolchain = Field[str]()
    labels = Field[dict[str, str]]()
    submitter = Field[str]()
    priority = Field[int]()

    def __init__(self, remote: Remote, snapshot: Message, inputs: Inputs | None = None) -> None:
        super().__init__(remote, snapshot)
        self._inputs = inputs or Inputs()
        if self._has_ended():
            self._inputs.discard()

    def __getitem__(self, soc: str) -> Target:
        """By the SoC's name or one of its aliases, in any case."""
        targets = {target.soc: target for target in self.targets}
        if soc in targets:
            return targets[soc]
        for known in self._remote.connection.ask(message("ListSocsRequest")).socs:
            if known.name in targets and _folded(soc) in map(_folded, (known.name, *known.aliases)):
                return targets[known.name]
        raise NotFoundError(f"{self._title()} has no target {soc!r}, only {', '.join(targets)}")

    def __contains__(self, soc: str) -> bool:
        try:
            return bool(self[soc])
        except NotFoundError:
            return False

    def __iter__(self) -> Iterator[Target]:
        return iter(self.targets)

    def __str__(self) -> str:
        state = self.state if self._has_ended() else self._status()
        return "\n".join([printable(f"{self._title()}: {state}"), *(f"  {t}" for t in self), *self._failure_texts()])

    def download(self, folder: StrPath = ".", *, check: bool = True) -> dict[str, Path]:
        """Waits, and writes every artifact to `folder/<SOC>/<name>`.

        Those of a target that did not pass go to `<name>.failed`, and an older binary there becomes `<name>.previous`.

        Args:
            check: Once that is done, raise as `wait` does.

        Returns:
            By SoC that passed, the binary to deploy; for a run, the folder.
        """
        root, saved, lost = Path(folder).expanduser(), {}, []
        # For all targets first: a download may fail.
        for target in self.wait(check=False):
            names = [f"{target.soc}/{file.name}" for file in target.artifacts]
            if "/" in target.soc or target.soc == ".." or not all(map(is_safe_name, names)):
                raise ServiceError(f"the server gave an unsafe name among {[target.soc, *names]!r}")
            if older := set_aside_older(self._snapshot, target, root / target.soc):
                log.warning("set aside as *%s in %s: the older %s", PREVIOUS, root / target.soc, ", ".join(older))
        for target in self:
            place, failed = root / target.soc, has_failed_binary(self._snapshot, target)
            for file in target.artifacts:
                if_failed = place / (file.name + FAILED)
                try:
                    self._remote.blobs.download(file, if_failed if failed else place / file.name)
                except EvictedError:
                    lost.append(f"{target.soc}/{file.name}")
                if not failed:
                    saved[target.soc] = place / target.binary.name if target.binary else place
                    with contextlib.suppress(OSError):
                        if_failed.unlink()
        if lost:
            raise EvictedError(f"the server has evicted or lost {', '.join(lost)}: submit again to rebuild")
        self.wait(check=check)
        return saved

    def outputs(self, binary: int = 0) -> dict[str, Array]:
        """Waits, and gives a run's outputs by name, each with its samples stacked on a new first axis.

        Args:
            binary: 1 for the first of `against`, and so on.
        """
        target = self.wait().targets[0]
        files = {file.name: file for file in target.artifacts}
        prefix = f"{binary}_" if binary or len(self._snapshot.run.binaries) > 1 else ""
        if target.validation is None or f"{prefix}tensors.json" not in files:
            raise InputError(f"{self._title()} kept no such outputs: only `run` without a `model` keeps them")
        arrays = {}
        for index, tensor in enumerate(json.loads(self._read(files[f"{prefix}tensors.json"]))["outputs"]):
            names = [f"{prefix}output_{sample}_{index}.raw" for sample in range(target.validation.samples)]
            shape = [int(size) for size in tensor.get("shape", [])]
            samples = [np.frombuffer(self._read(files[name]), tensor["dtype"]).reshape(shape) for name in names]
            arrays[tensor["name"]] = np.stack(samples)
        return arrays

    def logs(self, *, follow: bool = False) -> Iterator[str]:
        """The lines of its steps' logs, each after its step's name. With `follow`, it goes on until the job ends."""
        connection = self._remote.connection
        request = message("StreamLogsRequest", id=self.id, follow=follow)
        unfinished: dict[tuple[str, str], bytes] = {}
        for piece in connection.follow(request, connection.patience(endless=follow)):
            request.offsets[piece.step_id] = piece.offset + len(piece.data)
            step = (piece.step_id, piece.step_title)
            *lines, unfinished[step] = (unfinished.get(step, b"") + piece.data).split(b"\n")
            yield from (_log_line(piece.step_title, line) for line in lines)
        yield from (_log_line(title, rest) for (_, title), rest in unfinished.items() if rest)

    def _read(self, file: File) -> bytes:
        sink = io.BytesIO()
        self._remote.blobs.receive(file, sink)
        return sink.getvalue()

    def _take(self, response: Message) -> None:
        super()._take(response)
        if self._has_ended():
            self._inputs.discard()
        elif lost := {file.sha256 for file in self._snapshot.missing_inputs}:
            self._remote.blobs.upload(local for local in self._inputs.files if local.file.sha256 in lost)

    def _all_notices(self) -> list[Notice]:
        parts = [part for target in self for part in (target, target.validation, target.diagnosis) if part]
        return self.notices + [notice for part in parts for notice in part.notices]

    def _status(self) -> str:
        if self.waiting_reason:
            return f"waiting: {self.waiting_reason}"
        running = [step for step in self.steps if step.state == "running"]
        return " | ".join(f"{s.kind} {s.pool}".strip() + (s.stage and f" ({s.stage})") for s in running) or self.state

    def _failures(self) -> list[tuple[Diagnosis, list[str]]]:
        """Each diagnosis once, with its SoCs."""
        failures: list[tuple[Diagnosis, list[str]]] = [(problem, []) for problem in self.problems]
        for target in self:
            if target.diagnosis and all(diagnosis != target.diagnosis for diagnosis, _ in failures):
                failures.append((target.diagnosis, [t.soc for t in self if t.diagnosis == target.diagnosis]))
        return failures

    def _failure_texts(self) -> list[str]:
        return [f"{', '.join(socs)}{': ' if socs else ''}{diagnosis}" for diagnosis, socs in self._failures()]

    def _failure(self) -> Exception:
        text = "\n".join([f"{self._title()} failed", *self._failure_texts()])
        return JobFailedError(text, self, [diagnosis for diagnosis, _ in self._failures()])


class JobFailedError(HexforgeError):
    """Preflight refused the job, or a target failed. `job` has the results of the other targets."""

    def __init__(self, message: str, job: Job, diagnoses: Sequence[Diagnosis]) -> None:
        super().__init__(message)
        self.job = job
        self.diagnoses = list(diagnoses)

    @property
    def diagnosis(self) -> Diagnosis:
        """The first of `diagnoses`. Its `fault` says whether the model, the input or a machine is to blame."""
        return self.diagnoses[0]


def _folded(name: object) -> str:
    return "".join(filter(str.isalnum, str(name).lower().replace("+", "plus"))).removeprefix("snapdragon")


def _log_line(title: str, line: bytes) -> str:
    return printable(f"[{title}] {line.decode(errors='replace')}")
