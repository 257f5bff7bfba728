"""Gets the public libraries that a device needs, at the versions of the toolchain whose Python runs this.

`hexforge kit` calls it. Exit status: 2 if a flag or a file is wrong; 3 if a download fails.
"""

import argparse
import fcntl
import hashlib
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

import pypdf
import requests
import unearth
from jgo.constants import MAVEN_CENTRAL_URL

_QNN = Path(sys.prefix) / "qnn/lib/x86_64-linux-clang"
_BUILD_ID = re.compile(rb"v(\d+\.\d+\.\d+)\.\d{12}")
# Qualcomm's wheel needs glibc 2.34.
_BOARDS = unearth.TargetPython(sys.version_info[:2], platforms=[f"manylinux_2_{n}_aarch64" for n in range(34, 16, -1)])
_FRUITLESS_TRIES, _SECONDS = 3, 60


class WrongInputError(Exception):
    pass


@dataclass(frozen=True)
class Download:
    url: str
    algorithm: str
    digest: str


@dataclass(frozen=True)
class Archive:
    """An Android library in a Maven repository."""

    group: str
    name: str
    version: str
    libraries = "jni/arm64-v8a/"

    @property
    def file(self) -> str:
        return f"{self.name}-{self.version}.aar"

    def locate(self, mirror: str) -> Download:
        repository = (mirror or MAVEN_CENTRAL_URL).rstrip("/")
        url = "/".join([repository, *self.group.split("."), self.name, self.version, self.file])
        answer = requests.get(f"{url}.sha1", timeout=_SECONDS)
        answer.raise_for_status()
        return Download(url, "sha1", answer.text.strip()[:40].lower())


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    libraries: str

    @property
    def file(self) -> str:
        return f"{self.name}-{self.version}-*aarch64.whl"

    def locate(self, mirror: str) -> Download:
        index = mirror or os.environ.get("PIP_INDEX_URL")
        finder = unearth.PackageFinder(index_urls=[index] if index else [], target_python=_BOARDS)
        best = finder.find_best_match(f"{self.name}=={self.version}").best
        if not best or not (digests := (best.link.hash_option or {}).get("sha256")):
            raise ConnectionError(f"the index does not answer, or lists no {self.file} with its SHA-256")
        return Download(best.link.url_without_fragment, "sha256", digests[0])


def _packages(abi: str, qnn: str) -> list[Archive | Wheel]:
    runtime, provider = map(metadata.version, ("onnxruntime", "onnxruntime-qnn"))
    if abi == "aarch64-linux":
        return [
            Wheel("onnxruntime", runtime, "onnxruntime/capi/"),
            Wheel("onnxruntime_qnn", provider, "onnxruntime_qnn/"),
        ]
    return [
        Archive("com.microsoft.onnxruntime", "onnxruntime-android", runtime),
        Archive("com.qualcomm.qti", "onnxruntime-android-qnn", provider),
        Archive("com.qualcomm.qti", "qnn-runtime", qnn),
    ]


def _obtain(package: Archive | Wheel, mirror: str, downloads: Path) -> Path:
    if mirror and not urlsplit(mirror).scheme:
        if not (found := min(Path(mirror).rglob(package.file), default=None)):
            raise WrongInputError(f"--mirror: {mirror} has no {package.file}")
        return found
    if kept := min(downloads.glob(package.file), default=None):
        return kept
    wanted = package.locate(mirror)
    path = downloads / package.file.replace("*", "")
    partial = path.with_name(f"{path.name}.{hashlib.sha256(wanted.digest.encode()).hexdigest()[:16]}.part")
    _download(wanted.url, partial, path.name)
    with partial.open("rb") as file:
        if hashlib.file_digest(file, wanted.algorithm).hexdigest() != wanted.digest:
            partial.unlink()
            raise ConnectionError(f"{path.name} arrived with the wrong checksum")
    return partial.rename(path)


def _download(url: str, partial: Path, name: str) -> None:
    partial.touch()
    fruitless = 0
    while True:
        start = partial.stat().st_size
        print(f"downloading {name}" + (f", from byte {start:,} on" if start else ""), file=sys.stderr)
        try:
            return _append(url, partial, start)
        except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError):
            fruitless += partial.stat().st_size <= start
            if fruitless == _FRUITLESS_TRIES:
                raise


def _append(url: str, partial: Path, start: int) -> None:
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=_SECONDS) as answer:
        if answer.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        answer.raise_for_status()
        with partial.open("ab" if answer.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            file.writelines(answer.iter_content(1 << 16))


def _unpack(path: Path, package: Archive | Wheel, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.namelist():
                if found := re.fullmatch(re.escape(package.libraries) + r"(lib\w+\.so)[.\d]*", entry):
                    with archive.open(entry) as source, (folder / found[1]).open("wb") as target:
                        shutil.copyfileobj(source, target)
    except zipfile.BadZipFile as error:
        raise WrongInputError(f"{path} is damaged ({error}): remove it, and get it again") from error


def _builds(libraries: Iterator[Path]) -> dict[str, tuple[str, str]]:
    """By name, the id and the version of each that names its build."""
    found = {path.name: _BUILD_ID.search(path.read_bytes()) for path in sorted(libraries)}
    return {name: (build[0].decode(), build[1].decode()) for name, build in found.items() if build}


def fetch(abi: str, mirror: str, downloads: Path, folder: Path) -> None:
    """Leaves the packages in `downloads`, and their libraries in `folder`."""
    ((_, qnn),) = _builds(_QNN.glob("libQnnSaver.so")).values()
    with (downloads / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for package in _packages(abi, qnn):
            _unpack(_obtain(package, mirror, downloads), package, folder)
    builds = _builds(folder.glob("libQnnHtp*.so"))
    if "libQnnHtp.so" not in builds:
        raise WrongInputError("the packages have no libQnnHtp.so that names its build")
    for name, (build, version) in builds.items():
        if version != qnn or build != builds["libQnnHtp.so"][0]:
            raise WrongInputError(
                f"{name} is the build {build}, but all must be one build of QNN {qnn}, the toolchain's"
            )


def licence() -> str:
    path = metadata.distribution("onnxruntime-qnn").locate_file("onnxruntime_qnn/Qualcomm_LICENSE.pdf")
    text = "\n".join(page.extract_text() for page in pypdf.PdfReader(str(path)).pages)
    return f"{text}\n\nThe libraries that a device needs are under that licence of Qualcomm's, which is in\n{path}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("licence")
    fetching = commands.add_parser("fetch")
    fetching.add_argument("abi")
    fetching.add_argument("downloads", type=Path)
    fetching.add_argument("folder", type=Path)
    fetching.add_argument("--mirror", default="")
    flags = parser.parse_args()
    try:
        if flags.command == "licence":
            print(licence())
        else:
            fetch(flags.abi, flags.mirror, flags.downloads, flags.folder)
    except WrongInputError as error:
        print(f"hexforge: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        reason = re.sub(r"//[^/@\s]*@", "//", str(error))
        print(
            f"hexforge: cannot get the libraries: {reason}. Run this again to go on, or give --mirror", file=sys.stderr
        )
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
