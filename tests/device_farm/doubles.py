"""Doubles of the runners that only a Snapdragon can run. They compute nothing, and their times are the tests' own.

Each takes only the real one's flags, prints its lines, writes its files, and adds its command line to the phone's
`calls`. Tests leave what it is to report on the phone: `times` (milliseconds, one a line), `etdump`, `profile.csv`.
"""

import array
import json
import subprocess

from tests.device_farm.driven_farm import BUILD, binary_run, tensor, write_kit_double
from tests.support.runner_flags import read_flags


def start(program):
    return f"""#!/system/bin/sh
tmp=/data/local/tmp
echo "${{0##*/}} $*" >>$tmp/calls
{read_flags(program)}
if [ -e $tmp/before ]; then . $tmp/before; fi
say() {{ echo "I 00:00:00.123456 executorch:${{0##*/}}.cpp:1] $*" >&2; }}
keep_etdump() {{ if [ -e $tmp/etdump ]; then cp $tmp/etdump ${{etdump_path:-etdump.etdp}}; fi; }}
sample=0
"""


EXECUTOR_RUNNER = f"""{start("qnn_executor_runner")}
while read -r first rest; do
  read -r ms <&3 || ms=1.000000
  say "Perform ${{warm_up:-0}} inference for warming up"
  say "Start inference ($sample)"
  say "1 inference took $ms ms, avg $ms ms"
  cp $first $output_folder_path/output_${{sample}}_0.raw 2>/dev/null
  sample=$((sample + 1))
done <$input_list_path 3<$tmp/times
say "Total $sample inference took 999.000000 ms, avg 999.000000 ms"
keep_etdump
"""

DIRECT_RUNNER = f"""{start("qnn_executor_direct_runner")}
while read -r first rest; do
  cp $first $output_folder_path/output_${{sample}}_0.raw || exit 134
  sample=$((sample + 1))
done <$input_list_path
say "qnn_executorch_execute_all took a total of 999.000000 ms, performing $sample inference, avg 9.000000 ms."
say "Method execution took a total of $(<$tmp/times) ms, performing $sample inference, avg 9.000000 ms."
keep_etdump
"""

# For pair_ctx.onnx: `product` is a copy of the first input, and `difference` of the second.
NET_RUN = f"""{start("qnn-net-run")}
[ -s $LD_LIBRARY_PATH/$backend ] && [ -s $retrieve_context ] || exit 1
while read -r first second; do
  mkdir $output_dir/Result_$sample
  cp $first $output_dir/Result_$sample/product_native.raw
  cp $second $output_dir/Result_$sample/difference_native.raw
  sample=$((sample + 1))
done <$input_list
if [ -n "$profiling_level" ]; then cp $tmp/profile.csv $output_dir/qnn-profiling-data_0.log; fi
"""

PROFILE_VIEWER = start("qnn-profile-viewer") + "cp $input_log $output\n"

DIRECT_LIBRARIES = ["libQnnSystem.so", "libc++.so.1", "libc++abi.so.1"]
DIRECT_LIBRARIES += [f"libqnn_executorch_{part}.so" for part in ("backend", "skel", "stub")]


def floats(*values):
    return array.array("f", values).tobytes()


def write_etdump(path, load_ms, inferences_ms, events=None):
    """With ExecuTorch's own schema. `events` gives what QNN reports of the last inference, by name."""

    def span(name, ms):
        return {"profile_event": {"name": name, "start_time": 1000, "end_time": 1000 + round(ms * 1e6)}}

    blocks = [{"name": "Default", "events": [span("Method::init", 0.5), span("Program::load_method", load_ms)]}]
    blocks += [{"name": "Execute", "events": [span("Method::execute", ms)]} for ms in inferences_ms]
    blocks[-1]["events"][:0] = [
        {"profile_event": {"delegate_debug_id_str": name, "end_time": value}} for name, value in (events or {}).items()
    ]
    source = path.with_suffix(".json")
    source.write_text(json.dumps({"run_data": blocks}))
    schema = BUILD / "share/hexforge/toolchain/executorch/devtools/etdump/etdump_schema_flatcc.fbs"
    subprocess.run(["flatc", "-b", "--size-prefixed", "--no-warnings", "-o", path.parent, schema, source], check=True)
    path.with_suffix(".etdp").rename(path)


class DoubledPhone:
    """An arm64 phone on the rig, with a farm whose kit has these doubles."""

    def __init__(self, rig, start_farm, folder, binaries, soc="SM8650", **settings):
        self.soc = soc
        self.phone = rig.start_phone(soc, abi="arm64-v8a")
        self.storage = self.phone.storage
        self.phone.set_command("dumpsys", "cat /data/local/tmp/$1")
        self.set_sensors()
        self.set_times()
        self.kits = folder / "kits"
        self.kit = write_kit_double(self.kits)
        (self.kit / "qnn_executor_runner").write_text(EXECUTOR_RUNNER)
        (self.kit / "qnn-net-run").write_text(NET_RUN)
        self.inputs = folder / "inputs"
        (self.inputs / "forward").mkdir(parents=True)
        for name in "model.pte", "pair_ctx.onnx", "fallback_ctx.onnx":
            (self.inputs / name).write_bytes((binaries / name).read_bytes())
        self.write_samples(input_0_0=[3, 4], golden_0_0=[3, 4.5])
        self.farm = start_farm(kits=self.kits, **settings)

    def add_kit(self, name, runner, script, libraries):
        (self.kits / name).mkdir()
        (self.kits / name / runner).write_text(script)
        for library in libraries:
            (self.kits / name / library).write_text(f"A double of {library}")

    def write_samples(self, **values):
        for name, numbers in values.items():
            (self.inputs / f"forward/{name}.raw").write_bytes(floats(*numbers))

    def set_sensors(self, celsius=30, thermal_status=0):
        for name, text in {
            "battery": f"Current Battery Service state:\n  level: 80\n  scale: 100\n  temperature: {celsius * 10}\n",
            "thermalservice": f"Thermal Status: {thermal_status}\n",
        }.items():
            (self.storage / "draft").write_text(text)
            (self.storage / "draft").rename(self.storage / name)

    def set_times(self, *times):
        (self.storage / "times").write_text("".join(f"{ms:f}\n" for ms in times))

    def calls(self):
        file = self.storage / "calls"
        return file.read_text().splitlines() if file.exists() else []

    def run(self, *runs, **task):
        return self.farm.start_step(self.phone.serial, self.inputs, *(runs or [pte_run()]), soc=self.soc, **task)


def pte_run(graph="forward"):
    reference = {"inputs": [tensor("x", -1)], "outputs": [tensor("y", -1)], "samples": 1}
    return binary_run(graph, reference=reference, referenceFolder="forward")


def pair_run(binary="pair_ctx.onnx", **fields):
    reference = {
        "inputs": [tensor("a", 1, 4), tensor("b", 1, 4)],
        "outputs": [tensor("product", 1, 4), tensor("difference", 1, 4)],
        "samples": 1,
    }
    return binary_run(binary=binary, format="MODEL_FORMAT_ONNX", reference={**reference, **fields})
