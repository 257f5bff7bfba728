"""The farm under test, with folders in the place of a server. driver/main.cc describes them."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.rig.rig import wait_until
from tests.support.runner_flags import read_flags

BUILD = Path(__file__).parents[2] / "build"

# A double of upstream's Android runner, which cannot run here: it copies input 0 to output 0. It insists on what the
# real one needs, and first runs the script `before` if a test has left one on the phone.
RUNNER_DOUBLE = f"""#!/system/bin/sh
{read_flags("qnn_executor_runner")}
if [ -e /data/local/tmp/before ]; then . /data/local/tmp/before; fi
[ -s "$model_path" ] && [ -s $LD_LIBRARY_PATH/libQnnHtpV75Stub.so ] || exit 1
[ -s $ADSP_LIBRARY_PATH/libQnnHtpV75Skel.so ] || exit 1
sample=0
while read -r first rest; do
  cp $first $output_folder_path/output_${{sample}}_0.raw
  sample=$((sample + 1))
done <$input_list_path
"""


def write_kit_double(kits):
    folder = kits / "arm64-v8a-htp-v75"
    folder.mkdir(parents=True)
    (folder / "qnn_executor_runner").write_text(RUNNER_DOUBLE)
    for name in "qnn_executorch_backend", "QnnSystem", "QnnHtp", "QnnHtpPrepare", "QnnHtpV75Stub", "QnnHtpV75Skel":
        (folder / f"lib{name}.so").write_text(f"A double of lib{name}.so")
    return folder


def tensor(name, *shape):
    return {"name": name, "dtype": "float32", "shape": shape}


def binary_run(graph="forward", **fields):
    """A v1.BinaryRun of the .pte that models.py writes."""
    reference = {
        "inputs": [tensor("image", 1, 3, 8, 8), tensor("bias", 1, 10)],
        "outputs": [tensor("logits", 1, 10), tensor("sinh", 1, 10)],
        "samples": 3,
        "source": "INPUT_SOURCE_RANDOM",
    }
    run = {"binary": "model.pte", "format": "MODEL_FORMAT_PT2", "graph": graph, "referenceFolder": graph}
    return {**run, "reference": reference, **fields}


class Step:
    def __init__(self, folder):
        self._folder = folder

    @property
    def log(self):
        file = self._folder / "log"
        return file.read_text(errors="replace") if file.exists() else ""

    def file(self, name):
        assert name in [file["name"] for file in self.result["files"]]
        return (self._folder / name).read_bytes()

    def cancel(self):
        (self._folder / "cancel").touch()

    @property
    def result(self):
        file = self._folder / "result.json"
        wait_until(file.exists, "the step's result")
        return json.loads(file.read_text())

    @property
    def validation(self):
        assert "failure" not in self.result, self.log
        return self.result["validation"]

    @property
    def blame(self):
        assert "validation" not in self.result, self.log
        return self.result["failure"]["fault"], self.result["failure"]["cause"]


class DrivenFarm:
    def __init__(self, folder, prefix, **settings):
        self._folder = folder
        self._device_settings = {}
        arguments = [f"{name}={value}" for name, value in settings.items()]
        # The driver dials no server, but its settings must name one.
        environment = {**os.environ, "HEXFORGE_SERVER": "localhost:1", "HEXFORGE_TOKEN": "unused"}
        environment.pop("HEXFORGE_CONFIG", None)
        self.process = subprocess.Popen([*prefix, BUILD / "tests/bin/farm_driver", folder, *arguments], env=environment)

    def devices(self):
        assert self.process.poll() is None
        file = self._folder / "devices.json"
        return {device["serial"]: device for device in json.loads(file.read_text())["devices"]} if file.exists() else {}

    def configure(self, serial, **settings):
        """Replaces its v1.DeviceSettings."""
        self._device_settings[serial] = settings
        (self._folder / "answer").write_text(json.dumps({"deviceSettings": self._device_settings}))
        (self._folder / "answer").rename(self._folder / "answer.json")

    def await_device(self, serial, state="IDLE", reason=""):
        """Enrolls it, unless it has been configured."""
        if serial not in self._device_settings:
            self.configure(serial, enrolled=True)

        def matches():
            device = self.devices().get(serial, {})
            return device.get("state") == f"DEVICE_STATE_{state}" and reason in device["reason"]

        wait_until(matches, f"{serial} to be {state} {reason}")
        return self.devices()[serial]

    def start_step(self, serial, inputs, *runs, soc="SM8650", project="default", **task):
        self.await_device(serial)
        folder = self._folder / "steps" / serial
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(inputs, folder / "inputs")
        files = [
            {
                "name": str(path.relative_to(inputs)),
                "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
                "sizeBytes": path.stat().st_size,
            }
            for path in inputs.rglob("*")
            if path.is_file()
        ]
        (folder / "project").write_text(project)
        (folder / "draft").write_text(json.dumps({"run": {"soc": soc, "runs": runs, **task}, "inputs": files}))
        (folder / "draft").rename(folder / "task.json")
        return Step(folder)
