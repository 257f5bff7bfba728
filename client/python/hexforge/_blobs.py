"""Moving files to and from the server. A transfer that is cut goes on from where it was."""

import hashlib
import math
import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from hexforge._api import Message, message
from hexforge._connection import Connection, RefusedError
from hexforge._progress import Progress
from hexforge._text import suggestion
from hexforge.errors import EvictedError, InputError, NotFoundError, ServiceError, UnreachableError
from hexforge.results import File

_PIECE_BYTES = 1 << 20
# Up to here, hashing takes about a second.
_QUICK_HASH_BYTES = 512 << 20


@dataclass(frozen=True)
class LocalFile:
    path: Path
    file: File


def describe_file(path: Path, name: str) -> LocalFile:
    digest, size = hashlib.sha256(), 0
    try:
        if not stat.S_ISREG(mode := path.stat().st_mode):
            raise InputError(f"{path} is {'a folder, not a file' if stat.S_ISDIR(mode) else 'not a regular file'}")
        with path.open("rb") as source:
            while piece := source.read(_PIECE_BYTES):
                digest.update(piece)
                size += len(piece)
    except FileNotFoundError:
        raise InputError(f"there is no file {str(path)!r}{similar_file(path)}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return LocalFile(path, File(name, digest.hexdigest(), size))


def similar_file(path: Path) -> str:
    try:
        return suggestion(path.name, os.listdir(path.parent))
    except OSError:
        return ""


def is_safe_name(name: str) -> bool:
    """Whether it stays inside the folder that it is joined to, on any system."""
    parts = name.split("/")
    return not {"", ".", ".."} & set(parts) and "\\" not in name and "\0" not in name and not Path(name).drive


class Blobs:
    def __init__(self, connection: Connection, progress: Progress) -> None:
        self._connection = connection
        self._progress = progress

    def check_size(self, path: Path) -> None:
        """Raises if the file is long to hash and the server would never take it. Nothing is stored."""
        size = path.stat().st_size if os.path.isfile(path) else 0
        if size <= _QUICK_HASH_BYTES:
            return
        # The server judges the size before the offset, which is wrong on purpose.
        request = message("UploadBlobRequest", sha256=secrets.token_hex(32), size_bytes=size, offset=size + 1)
        try:
            self._connection.ask(request)
        except RefusedError as error:
            if error.code != "OUT_OF_RANGE":
                raise
        except UnreachableError:
            raise
        except ServiceError as error:
            raise ServiceError(f"the server refused {path.name}: {error}") from None

    def upload(self, files: Iterable[LocalFile]) -> None:
        """Those that the server lacks."""
        by_digest = {local.file.sha256: local for local in files}
        request = message("FindMissingBlobsRequest", files=[vars(local.file) for local in by_digest.values()])
        patience, least_left = self._connection.patience(), math.inf
        while by_digest:
            missing = [(by_digest[b.sha256], b.received_bytes) for b in self._connection.ask(request).missing]
            missing = [(local, done if done <= local.file.size_bytes else 0) for local, done in missing]
            if (left := sum(local.file.size_bytes - done for local, done in missing)) < least_left:
                least_left = left
                patience.renew()
            try:
                for local, done in missing:
                    with self._progress.transfer(f"uploading {local.file.name}", local.file.size_bytes) as show:
                        self._send(local, done, show)
                return
            except UnreachableError as error:
                patience.endure(error)

    def _send(self, local: LocalFile, offset: int, show: Callable[[int], object]) -> None:
        size, changed = local.file.size_bytes, f"{local.path} changed while it was being uploaded"
        troubles: list[str] = []

        # gRPC runs this in its own thread, where an exception would be lost.
        def pieces() -> Iterator[Message]:
            try:
                with local.path.open("rb") as source:
                    done = source.seek(offset)
                    while piece := source.read(min(_PIECE_BYTES, size - done)):
                        yield message("UploadBlobRequest", data=piece)
                        done += len(piece)
                        show(done)
                if done < size:
                    troubles.append(changed)
            except OSError as error:
                troubles.append(f"cannot read {local.path}: {error.strerror}")

        first = message("UploadBlobRequest", sha256=local.file.sha256, size_bytes=size, offset=offset)
        try:
            list(self._connection.call(first, pieces()))
        except RefusedError as error:
            if troubles:
                raise InputError(troubles[0]) from None
            # What an earlier upload left may have been wrong. The server has dropped it, so the next try starts afresh.
            if error.code in ("ABORTED", "OUT_OF_RANGE") or offset > 0:
                raise UnreachableError(str(error)) from None
            intact = describe_file(local.path, local.file.name) == local
            raise InputError(f"the server refused {local.file.name}: {error}" if intact else changed) from None

    def download(self, file: File, path: Path) -> None:
        """`path` gets the whole, verified file or stays as it was."""
        if path.is_file() and path.stat().st_size == file.size_bytes and describe_file(path, file.name).file == file:
            return
        draft = path.with_name(f".{secrets.token_hex(8)}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("xb") as sink:
                    self.receive(file, sink)
                    sink.flush()
                    os.fsync(sink.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        except UnreachableError:
            raise
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None

    def receive(self, file: File, sink: BinaryIO) -> None:
        request, digest = message("DownloadBlobRequest", sha256=file.sha256), hashlib.sha256()
        with self._progress.transfer(f"downloading {file.name}", file.size_bytes) as show:
            try:
                for piece in self._connection.follow(request, self._connection.patience()):
                    sink.write(piece.data)
                    digest.update(piece.data)
                    request.offset += len(piece.data)
                    show(request.offset)
                    if request.offset > file.size_bytes:
                        break
            except (NotFoundError, RefusedError):
                raise EvictedError(f"the server has evicted or lost {file.name}") from None
        if digest.hexdigest() != file.sha256:
            raise EvictedError(f"the server's copy of {file.name} is corrupt")
