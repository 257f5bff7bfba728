"""Builds what `hexforge integrate` writes, for this machine and its emulator."""

import os
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

TOOLCHAIN = Path(os.environ["HEXFORGE_TOOLCHAIN_DIR"])
QNN = TOOLCHAIN / "qnn/lib/x86_64-linux-clang"
DOUBLES = Path(__file__).with_name("doubles")


def run(*command, check=True, libraries=()):
    environment = os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, [QNN, *libraries])), "ORT_DISABLE_TELEMETRY": "1"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    done = subprocess.run(list(map(str, command)), env=environment, timeout=600, **output)
    assert not (check and done.returncode), done.stdout[-4000:]
    return done


@dataclass
class Tools:
    jars: Path
    onnx_runtime_headers: Path

    def build_cpp(self, folder):
        """Gives a function that runs the self-test."""
        build = folder / "build"
        build.mkdir()
        (library := build / "libonnxruntime.so.1").symlink_to(TOOLCHAIN / "onnxruntime/libonnxruntime.so")
        settings = {
            "executorch_DIR": TOOLCHAIN / "executorch/share/cmake",
            "ONNXRUNTIME_HEADERS": self.onnx_runtime_headers,
            "ONNXRUNTIME_LIBRARY": library,
            "CMAKE_CXX_FLAGS": "-Wall -Wextra -Werror",
        }
        run(
            "cmake",
            "-GNinja",
            "-S",
            folder / "cpp",
            "-B",
            build,
            *(f"-D{key}={each}" for key, each in settings.items()),
        )
        run("cmake", "--build", build)
        (assets,) = (folder / "assets").iterdir()
        return lambda: run(build / f"{assets.name}_self_test", assets, QNN, check=False, libraries=[build])

    def _class_path(self, *names):
        return ":".join(str(next(self.jars.glob(f"{name}-[0-9]*.jar"))) for name in names)

    def compile_kotlin(self, sources, classes):
        compiler = self._class_path(
            *("kotlin-compiler", "kotlin-stdlib", "kotlin-script-runtime", "kotlin-reflect"),
            *("kotlinx-coroutines-core-jvm", "annotations"),
        )
        java = ["java", "-XX:TieredStopAtLevel=1", "-cp", compiler, "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler"]
        libraries = self._class_path("kotlin-stdlib", "onnxruntime", "android-all")
        run(*java, "-no-stdlib", "-no-reflect", "-Werror", "-cp", libraries, "-d", classes, *sources)

    def run_kotlin(self, classes, main, *arguments):
        libraries = self._class_path("kotlin-stdlib", "onnxruntime", "android-all")
        return run("java", "-cp", f"{classes}:{libraries}", main, *arguments, check=False)


def build_apk(path, manifest, files, stored=()):
    """Android's own tool compiles the manifest. `files` are bytes by path."""
    (source := path.with_name("AndroidManifest.xml")).write_text(manifest)
    run("aapt", "package", "-f", "-M", source, "-I", "/usr/share/android-framework-res/framework-res.apk", "-F", path)
    with zipfile.ZipFile(path, "a") as archive:
        for name, content in files.items():
            archive.writestr(name, content, zipfile.ZIP_STORED if name in stored else zipfile.ZIP_DEFLATED)
    return path
