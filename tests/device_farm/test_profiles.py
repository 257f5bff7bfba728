"""Profiling. The emulator is real. On phones the runners are doubles, which report the times that a test gives."""

import json
import shutil

import pytest

from tests.device_farm.doubles import (
    DIRECT_LIBRARIES,
    DIRECT_RUNNER,
    PROFILE_VIEWER,
    DoubledPhone,
    pair_run,
    pte_run,
    write_etdump,
)
from tests.device_farm.driven_farm import binary_run
from tests.rig.rig import wait_until

SPEC = {"iterations": 5, "warmUp": 2, "rounds": 1}
TIMES = [40, 9, 3, 1, 2, 14, 4]
LATENCY = {
    "loadMs": 120,
    "firstRunMs": 40,
    "samplesMs": TIMES[2:],
    "medianMs": 3,
    "p90Ms": pytest.approx(10),
    "spreadMs": 2,
}
LAYERS = {"forward": {"aten_mean_dim": {"operator": "mean", "layer": "pool", "source": "net.py:3"}}}
EVENTS = {
    "Accelerator (execute) time (cycles)": 13000,
    "Input OpId_2 (cycles)": 0,
    "aten_mean_dim@0:OpId_65 (cycles)": 11008,
    "aten_relu_default:OpId_66 (us)": 7,
    "QNN (execute) time (us)": 42968,
}
# It throttles during each of its first measurements, and is cool again after one reading.
THROTTLE = """if [ $input_list_path = inputs/repeated_sample.txt ] && [ $(grep -c repeated $tmp/calls) -le %d ]; then
  touch $tmp/throttled; fi"""
THROTTLED_DUMPSYS = """cd /data/local/tmp
if [ $1 = thermalservice ] && rm throttled 2>/dev/null; then echo "Thermal Status: 2"; else cat $1; fi"""


@pytest.fixture
def lab(rig, start_farm, tmp_path, binaries):
    lab = DoubledPhone(rig, start_farm, tmp_path, binaries)
    lab.set_times(*TIMES)
    write_etdump(lab.storage / "etdump", 120, [77], EVENTS)
    return lab


def profiles(step):
    assert step.validation
    return step.result["profiles"]


def notices(step):
    return [notice["id"] for notice in step.result["notices"]]


def slices(step):
    return [
        (event["name"], event["dur"]) for event in json.loads(step.file("trace.json"))["traceEvents"] if "dur" in event
    ]


def test_a_profile_has_what_the_runner_reported(lab):
    (lab.inputs / "layers.json").write_text(json.dumps(LAYERS))
    step = lab.run(profile=SPEC)
    (profile,) = profiles(step)
    assert profile["latency"] == LATENCY
    assert profile["operators"] == [
        {"node": "Input", "operator": "", "layer": "", "cycles": "0"},
        {"node": "aten_mean_dim@0", "operator": "mean", "layer": "pool", "cycles": "11008"},
        {"node": "aten_relu_default", "operator": "", "layer": ""},
    ]
    assert 1 << 19 < int(profile["peakMemoryBytes"]) < 1 << 27
    assert (profile["before"]["batteryCelsius"], profile["after"]["batteryPercent"]) == (30, 80)
    assert profile["osBuild"] == step.validation["osBuild"] != ""
    assert profile["performanceMode"] == "burst"
    _, timing, counting = lab.calls()
    assert "--htp_performance_mode 2 --profile_level 0" in timing and "--profile_level 2" in counting
    assert slices(step)[:3] == [("load", 120000), ("first run", 40000), ("inference", 3000)]
    assert slices(step)[-3:-1] == [("Input", 1), ("aten_mean_dim@0", 11008)]
    assert not notices(step)


def test_the_runs_take_turns_within_a_round(lab):
    step = lab.run(pte_run("forward"), pte_run("another"), profile={**SPEC, "rounds": 2})
    order = [(profile["round"], profile["graph"], bool(profile["operators"])) for profile in profiles(step)]
    assert order == [(1, "forward", True), (1, "another", True), (2, "forward", False), (2, "another", False)]
    assert [call.split("--method_index ")[1][0] for call in lab.calls() if "repeated" in call] == list("1010")


def test_what_the_runner_did_not_report_is_left_out(lab):
    (lab.storage / "etdump").write_bytes((lab.storage / "etdump").read_bytes()[:200])
    (lab.inputs / "layers.json").write_text("{")
    step = lab.run(profile=SPEC)
    (profile,) = profiles(step)
    assert "loadMs" not in profile["latency"] and not profile["operators"]
    assert notices(step) == ["no_etdump", "no_cycles", "no_layers"]

    (lab.storage / "before").write_text("exec 2>/dev/null")
    step = lab.run(profile=SPEC)
    assert "latency" not in profiles(step)[0] and "no_latency" in notices(step)
    write_etdump(lab.storage / "etdump", 120, TIMES)
    assert profiles(lab.run(profile=SPEC))[0]["latency"] == LATENCY
    assert lab.run(profile={**SPEC, "iterations": -1}).blame == ("FAULT_INPUT", "bad_run")


def test_a_crash_while_it_is_timed_is_named_by_its_signal(lab):
    (lab.storage / "before").write_text("[ $input_list_path != inputs/repeated_sample.txt ] || kill -SEGV $$")
    step = lab.run(profile=SPEC)
    assert step.blame == ("FAULT_MODEL", "process_crashed") and "Segmentation fault" in str(step.result["failure"])


def test_a_hot_phone_waits_and_is_measured_once_it_has_cooled(lab):
    lab.set_sensors(celsius=41)
    step = lab.run(profile=SPEC)
    wait_until(lambda: "its battery is at 41 C, above 35 C" in step.log, "the step to wait")
    assert not [call for call in lab.calls() if "repeated" in call]
    lab.set_sensors(celsius=34)
    (profile,) = profiles(step)
    assert (profile["before"]["batteryCelsius"], profile["latency"]["medianMs"]) == (34, 3)


def test_a_phone_that_stays_hot_gives_the_step_up_unless_its_limits_allow(rig, start_farm, tmp_path, binaries):
    lab = DoubledPhone(rig, start_farm, tmp_path, binaries, step_timeout="3")
    lab.set_sensors(celsius=41)
    assert lab.run(profile=SPEC).blame == ("FAULT_MACHINE", "device_unfit")
    lab.farm.configure(lab.phone.serial, enrolled=True, limits={"maxBatteryCelsius": 45})
    wait_until(lambda: "45" in str(lab.farm.devices()[lab.phone.serial].get("settings")), "the new limits")
    assert profiles(lab.run(profile=SPEC))[0]["before"]["batteryCelsius"] == 41


@pytest.mark.parametrize(("throttles", "repeats", "throttled"), [(1, 1, False), (9, 2, True)])
def test_a_throttled_measurement_is_repeated_at_most_twice(lab, throttles, repeats, throttled):
    (lab.storage / "before").write_text(THROTTLE % throttles)
    lab.phone.set_command("dumpsys", THROTTLED_DUMPSYS)
    step = lab.run(profile=SPEC)
    (profile,) = profiles(step)
    assert (profile["throttledRepeats"], profile["throttled"]) == (repeats, throttled)
    assert len([call for call in lab.calls() if "repeated" in call]) == repeats + 1
    assert ("throttled" in notices(step)) == throttled


def test_the_direct_runners_times_count_only_if_they_match_its_total(lab):
    lab.add_kit(
        "arm64-v8a-htp-v75-direct", "qnn_executor_direct_runner", DIRECT_RUNNER, [*DIRECT_LIBRARIES, "libQnnHtpV75.so"]
    )
    write_etdump(lab.storage / "etdump", 120, TIMES)
    lab.set_times(sum(TIMES) + 1)
    (profile,) = profiles(lab.run(profile=SPEC, direct=True))
    assert profile["latency"] == LATENCY
    assert (profile["performanceMode"], profile["peakMemoryBytes"]) == ("burst", "0")
    lab.set_times(sum(TIMES) * 52)
    step = lab.run(profile=SPEC, direct=True)
    assert "latency" not in profiles(step)[0] and "no_latency" in notices(step)


def test_a_context_binary_is_profiled_through_the_profile_viewer(lab):
    lab.write_samples(**dict.fromkeys(["input_0_0", "input_0_1", "golden_0_0", "golden_0_1"], (0, 0, 0, 0)))
    step = lab.run(pair_run(), profile=SPEC)
    assert "latency" not in profiles(step)[0] and notices(step) == ["no_latency"]

    rows = ["Msg Timestamp,Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier"]
    rows += ["0,INIT,120000,US,NETRUN,ROOT,null", "0,INIT,5,US,BACKEND,ROOT,RPC (load binary) time"]
    for ms in TIMES:
        rows += [
            f"1,EXECUTE,{ms * 1000},US,NETRUN,ROOT,Graph 0: pair",
            "1,EXECUTE,5,US,BACKEND,ROOT,RPC (execute) time",
        ]
        rows += [f"1,EXECUTE,{ms},CYCLES,BACKEND,SUB-EVENT,/head/Sub,1:OpId_17 (cycles)"]
    (lab.storage / "profile.csv").write_text("\r\n".join(rows))
    (lab.kit / "qnn-profile-viewer").write_text(PROFILE_VIEWER)
    step = lab.run(pair_run(), profile=SPEC)
    assert (profiles(step)[0]["performanceMode"], notices(step)) == ("", ["mode_not_set"])
    assert not [call for call in lab.calls() if "burst" in call]

    (lab.kit / "libQnnHtpNetRunExtensions.so").write_text("A double")
    (profile,) = profiles(lab.run(pair_run(), profile=SPEC))
    assert (profile["latency"], profile["performanceMode"], profile["runtime"]) == (LATENCY, "burst", "qnn-net-run")
    run = lab.storage / "hexforge/run"
    (named,) = {call.split("--config_file ")[1].split()[0] for call in lab.calls() if "burst" in call}
    kept = lab.storage / (run / "inputs").readlink().relative_to("/data/local/tmp")
    extension = json.loads((kept / named.removeprefix("inputs/")).read_text())["backend_extensions"]
    settings = json.loads((kept / extension["config_file_path"].removeprefix("inputs/")).read_text())
    assert (lab.kit / extension["shared_library_path"]).exists()
    assert settings["devices"][0]["cores"][0]["perf_profile"] == "burst"
    assert [(cost["node"], cost["cycles"]) for cost in profile["operators"]] == [("/head/Sub,1", "4")]


def test_the_emulator_gives_operators_in_order_and_no_time(start_farm, binaries, tmp_path):
    inputs = shutil.copytree(binaries, tmp_path / "inputs")
    (inputs / "layers.json").write_text(json.dumps(LAYERS))
    step = start_farm().start_step("emulator", inputs, binary_run(), profile=SPEC)
    (profile,) = profiles(step)
    assert profile["emulated"] and "latency" not in profile and profile["peakMemoryBytes"] == "0"
    names = [cost["node"] or cost["operator"] for cost in profile["operators"]]
    assert names.index("aten_convolution_default") < names.index("aten_mean_dim") < names.index("mul.out")
    assert profile["operators"][names.index("aten_mean_dim")]["layer"] == "pool"
    assert not [cost for cost in profile["operators"] if "cycles" in cost]
    assert slices(step) == [(name, 1) for name in names]
    assert notices(step) == ["emulated_profile"] and " ms" not in step.log
