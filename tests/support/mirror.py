"""A mirror on the loopback, with doubles of the public packages: their layout, ELF headers and build ids.

It is a process of its own, so that it can run in a rig. It logs each request to `requests` in its folder, and cuts the
first answer for each package short while `cut` is there.
"""

import contextlib
import hashlib
import http.server
import re
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from tests.support import kit_doubles
from tests.support.service import BIN, wait_for

RUNTIME, PROVIDER = (metadata.version(name) for name in ("onnxruntime", "onnxruntime-qnn"))
QNN = re.search(r"qnn-([\d.]+)$", str((BIN.parent / "share/hexforge/toolchain").readlink()))[1]
_ON_ARM = [f"libQnn{name}.so" for name in ("System", "Htp", "HtpPrepare", "HtpV68Stub", "HtpV75Stub")]
_SKELS = ["libQnnHtpV68Skel.so", "libQnnHtpV75Skel.so"]


def _write_zip(path, folder, names, qnn=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            machine = kit_doubles.HEXAGON if name in _SKELS else kit_doubles.AARCH64
            double = kit_doubles.write_elf(path.parent / name, machine, qnn if "Qnn" in name else None)
            archive.writestr(f"{folder}/{name}", double.read_bytes() + bytes(200_000))
            double.unlink()
    return path


def write_packages(folder, qnn=QNN):
    """As a Maven repository and a Python index in one. `qnn` is what the libraries say that they are."""
    for group, name, version, libraries in [
        ("com/microsoft/onnxruntime", "onnxruntime-android", RUNTIME, ["libonnxruntime.so"]),
        ("com/qualcomm/qti", "onnxruntime-android-qnn", PROVIDER, ["libonnxruntime_providers_qnn.so"]),
        ("com/qualcomm/qti", "qnn-runtime", QNN, _ON_ARM + _SKELS),
    ]:
        path = _write_zip(folder / group / name / version / f"{name}-{version}.aar", "jni/arm64-v8a", libraries, qnn)
        Path(f"{path}.sha1").write_text(hashlib.sha1(path.read_bytes()).hexdigest())
    python = "cp{}{}".format(*sys.version_info)
    for name, version, inside, libraries in [
        ("onnxruntime", RUNTIME, "onnxruntime/capi", [f"libonnxruntime.so.{RUNTIME}"]),
        ("onnxruntime_qnn", PROVIDER, "onnxruntime_qnn", ["libonnxruntime_providers_qnn.so", *_ON_ARM, *_SKELS]),
    ]:
        file = f"{name}-{version}-{python}-{python}-manylinux_2_34_aarch64.whl"
        path = _write_zip(folder / name.replace("_", "-") / file, inside, libraries, qnn)
        link = f'<a href="{file}#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}">{file}</a>'
        path.with_name("index.html").write_text(f"<!DOCTYPE html><html><body>{link}</body></html>")
    return folder


@contextlib.contextmanager
def served(folder, prefix=()):
    """Gives its URL."""
    (folder / "port").unlink(missing_ok=True)
    with subprocess.Popen([*prefix, sys.executable, "-m", __name__, folder], cwd=BIN.parents[1]) as process:
        try:
            port = wait_for(lambda: (folder / "port").exists() and (folder / "port").read_text(), "the mirror")
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        folder = Path(sys.argv[1])
        path = folder / (self.path.lstrip("/") + ("index.html" if self.path.endswith("/") else ""))
        start = int(re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "bytes=0-"))[1])
        with (folder / "requests").open("a") as log:
            print(path.name, start, file=log)
        if not path.is_file():
            return self.send_error(404)
        body = path.read_bytes()[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "text/html" if path.suffix == ".html" else "application/octet-stream")
        self.end_headers()
        is_cut = path.suffix in (".aar", ".whl") and (folder / "cut").exists() and not start
        return self.wfile.write(body[: len(body) // 2] if is_cut else body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    Path(sys.argv[1], "port").write_text(str(server.server_port))
    server.serve_forever()
