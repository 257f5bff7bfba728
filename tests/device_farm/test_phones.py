"""The way to an arm64 phone, through real adb. The runner and the libraries are doubles: no NPU takes part."""

import array
import shutil

import pytest

from tests.device_farm.driven_farm import binary_run, tensor, write_kit_double
from tests.rig.rig import wait_until

HANG = "trap '' HUP TERM; sleep 600 & echo hanging; sleep 600"


class Lab:
    def __init__(self, rig, start_farm, folder, binaries):
        self.phone = rig.start_phone("SM8650", abi="arm64-v8a")
        self.kit = write_kit_double(folder / "the lab's kits")
        self._start_farm = start_farm
        self.inputs = folder / "inputs"
        (self.inputs / "forward").mkdir(parents=True)
        shutil.copy(binaries / "model.pte", self.inputs)
        self.write_sample([3, 4], golden=[3, 4.5])

    def start(self, **settings):
        self.farm = self._start_farm(kits=self.kit.parent, **settings)
        return self

    def write_sample(self, values, golden):
        (self.inputs / "forward/input_0_0.raw").write_bytes(array.array("f", values).tobytes())
        (self.inputs / "forward/golden_0_0.raw").write_bytes(array.array("f", golden).tobytes())

    def run(self, before="", soc="SM8650", project="default", **fields):
        (self.phone.storage / "before").write_text(before)
        reference = {"inputs": [tensor("x", -1)], "outputs": [tensor("y", -1)], "samples": 1}
        run = binary_run(reference=reference, **fields)
        return self.farm.start_step(self.phone.serial, self.inputs, run, soc=soc, project=project)

    def hang(self):
        step = self.run(HANG)
        wait_until(lambda: "hanging" in step.log, "the runner to start")
        return step

    def has_runner(self):
        return "sleep 600" in self.phone.shell("ps -A -o ARGS")

    def kept(self, name):
        return list(self.phone.storage.glob(f"hexforge/bundles/*/{name}"))


@pytest.fixture
def lab(rig, start_farm, tmp_path, binaries):
    return Lab(rig, start_farm, tmp_path, binaries)


def pushes(step):
    assert step.validation
    return [line.split(",")[0] for line in step.log.splitlines() if line.startswith("Pushing")]


def test_a_phones_outputs_are_measured_and_not_called_emulated(lab):
    validation = lab.start().run().validation
    assert not validation["emulated"]
    assert validation["outputs"][0]["maxAbsError"] == 0.5
    assert validation["outputs"][0]["sqnrDb"] == pytest.approx(20.68, abs=0.01)


def test_only_what_the_phone_lacks_is_pushed(lab):
    lab.start()
    first = ["Pushing kit: 7 of 7 files", "Pushing binary: 1 of 1 files", "Pushing inputs: 2 of 2 files"]
    assert pushes(lab.run()) == first
    assert pushes(lab.run()) == []
    lab.write_sample([1, 2], golden=[1, 2])
    assert pushes(lab.run()) == first[2:]
    lab.kept("libQnnHtpV75Skel.so")[0].unlink()
    lab.kept("libQnnHtp.so")[0].write_text("cut")
    assert pushes(lab.run()) == ["Pushing kit: 2 of 7 files"]
    (lab.kit / "libQnnHtp.so").write_text("Another libQnnHtp.so...")
    assert pushes(lab.run()) == first[:1]


@pytest.mark.parametrize("name", ["input_0_0.raw", "model.pte", "libQnnHtp.so"])
def test_a_flipped_bit_in_a_kept_file_is_mended_before_the_run(lab, name):
    first = lab.start().run().validation
    (kept,) = lab.kept(name)
    sound = kept.read_bytes()
    kept.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    assert lab.run().validation["outputs"] == first["outputs"]
    assert kept.read_bytes() == sound


def test_a_copy_that_is_damaged_in_a_run_is_the_machines_fault_and_is_replaced(lab):
    assert lab.start().run("echo damage >>binary/model.pte; exit 1").blame == ("FAULT_MACHINE", "device_failed")
    assert pushes(lab.run()) == ["Pushing binary: 1 of 1 files"]


def test_a_phone_that_damages_whatever_is_pushed_runs_nothing(lab):
    damage = "/bin/find /data/local/tmp -name model.pte -exec truncate -s +1 {} +"
    lab.phone.set_command("find", f'{damage}; /bin/find "$@"')
    assert lab.start().run("touch /data/local/tmp/ran").blame == ("FAULT_MACHINE", "device_failed")
    assert not (lab.phone.storage / "ran").exists()


def test_a_run_finds_nothing_of_another_project_on_the_phone(lab):
    (lab.inputs / "forward/input_0_0.raw").write_bytes(b"a secret")
    assert lab.start().run("cp inputs/input_0_0.raw kit/left.raw", project="ours").validation
    lab.write_sample([1, 2], golden=[1, 2])
    search = "find /data/local/tmp/hexforge -type f -exec cat {} + >/data/local/tmp/found"
    assert "Pushing binary: 1 of 1 files" in pushes(lab.run(search, project="theirs"))
    found = (lab.phone.storage / "found").read_bytes()
    assert b"A double of libQnnHtp.so" in found and b"a secret" not in found
    assert len(lab.kept("model.pte")) == 1


def test_projects_share_the_kit_and_each_keeps_its_files_until_another_comes(lab):
    assert lab.start().run(project="ours").validation
    assert pushes(lab.run(project="theirs")) == ["Pushing binary: 1 of 1 files", "Pushing inputs: 2 of 2 files"]
    assert pushes(lab.run(project="theirs")) == []


def test_the_phones_disk_stays_within_its_budget(lab):
    lab.start(device_disk="1M")
    for value in range(4):
        lab.write_sample([value] * 75_000, golden=[value] * 75_000)
        assert lab.run().validation
        assert sum(path.stat().st_size for path in lab.kept("*")) + 300_000 <= 1 << 20
    assert len(lab.kept("input_0_0.raw")) == 2
    lab.write_sample([0] * 150_000, golden=[0] * 150_000)
    assert lab.run().blame == ("FAULT_MACHINE", "device_full")


def test_a_files_name_stays_text_in_the_phones_shell(lab):
    name = """it's "a" $(touch made) `touch made`; *.pte"""
    (lab.inputs / "model.pte").rename(lab.inputs / name)
    assert lab.start().run(binary=name).validation
    assert pushes(lab.run(binary=name)) == []
    assert not list(lab.phone.storage.rglob("made"))


def test_each_way_to_fail_is_blamed_on_its_owner(lab):
    lab.start()
    for before, blame in {
        "exit 3": ("FAULT_MODEL", "runner_failed"),
        "echo 'exit status 0' >&2; exit 3": ("FAULT_MODEL", "runner_failed"),
        "kill -BUS $$": ("FAULT_MODEL", "process_crashed"),
        "echo 'Failed to load skel, error: 4000' >&2; exit 1": ("FAULT_MACHINE", "skel_load_failed"),
        "exit 127": ("FAULT_MACHINE", "runner_cannot_start"),
        """echo 'CANNOT LINK EXECUTABLE "./r": cannot locate symbol "f" referenced by "./r"' >&2; exit 1""": (
            "FAULT_MACHINE",
            "runner_cannot_start",
        ),
        "echo \"ERROR: unknown command line flag 'x'\" >&2; exit 1": ("FAULT_MACHINE", "runner_cannot_start"),
        "exit 0": ("FAULT_MACHINE", "outputs_missing"),
        "touch outputs/output_0_0.raw; exit 0": ("FAULT_MACHINE", "outputs_missing"),
        "echo 12 >outputs/output_0_0.raw; exit 0": ("FAULT_MODEL", "output_mismatch"),
    }.items():
        assert lab.run(before).blame == blame, before


def test_a_library_that_android_cannot_find_gets_advice_for_a_kit(lab):
    step = lab.start().run("""echo 'CANNOT LINK EXECUTABLE "./r": library "libc++_shared.so" not found' >&2; exit 1""")
    assert step.blame == ("FAULT_MACHINE", "host_library_missing")
    assert "hexforge-farm kit --update --add" in step.result["failure"]["fix"]


def test_an_earlier_runs_outputs_are_never_measured(lab):
    assert lab.start().run().validation
    assert lab.run("exit 0").blame == ("FAULT_MACHINE", "outputs_missing")


def test_a_phone_never_runs_a_step_for_another_soc(lab):
    assert lab.start().run(soc="SM8550").blame == ("FAULT_MACHINE", "device_failed")
    assert not lab.kept("*")


def test_a_hang_is_the_models_fault_and_is_ended(lab):
    assert lab.start(step_timeout="1").hang().blame == ("FAULT_MODEL", "time_limit_exceeded")
    assert not lab.has_runner()


def test_a_stop_ends_the_runner_and_its_children(lab):
    step = lab.start().hang()
    assert lab.has_runner()
    step.cancel()
    assert "validation" not in step.result
    assert not lab.has_runner()


def test_a_killed_farms_runner_is_ended_before_the_phone_is_used_again(lab):
    lab.start().hang()
    lab.farm.process.kill()
    lab.farm.process.wait()
    lab.start().farm.await_device(lab.phone.serial)
    assert lab.has_runner()
    assert lab.run("if ps -A -o ARGS | grep -q '[s]leep 600'; then exit 1; fi").validation


def test_a_phone_that_dies_in_a_run_is_the_machines_fault_and_serves_again(lab):
    step = lab.start().hang()
    lab.phone.kill()
    assert step.blame == ("FAULT_MACHINE", "device_lost")
    assert lab.farm.devices()[lab.phone.serial]["state"] == "DEVICE_STATE_UNAVAILABLE"
    lab.phone.restart()
    assert lab.run().validation


def test_the_loss_of_adbs_server_is_the_machines_fault(lab, rig):
    step = lab.start().hang()
    rig.adb("kill-server")
    assert step.blame == ("FAULT_MACHINE", "device_lost")
    assert lab.run().validation
    assert not lab.has_runner()


def test_a_phone_is_not_touched_until_it_is_enrolled(lab):
    lab.phone.set_command("dumpsys", "touch /data/local/tmp/asked")
    lab.phone.set_properties({"ro.product.cpu.abi": "arm64-v8a"})
    lab.start().farm.configure(lab.phone.serial, soc="SM8650")
    wait_until(lambda: lab.farm.devices().get(lab.phone.serial, {}).get("soc") == "SM8650", "the settings")
    assert lab.farm.await_device(lab.phone.serial, "UNENROLLED", "hexforge device enroll")["formats"] == []
    assert not list(lab.phone.storage.iterdir())
    lab.farm.configure(lab.phone.serial, soc="SM8650", enrolled=True)
    assert lab.run().validation


def test_a_phone_that_took_anothers_serial_runs_nothing(lab):
    lab.start().farm.await_device(lab.phone.serial)
    lab.phone.set_properties({"ro.soc.model": "SM8550", "ro.product.cpu.abi": "arm64-v8a"})
    assert lab.run().blame == ("FAULT_MACHINE", "device_failed")
    assert not lab.kept("*")


def test_a_failure_carries_its_own_lines_of_logcat(lab):
    lines = ["I Launcher: out of memory", "E adsprpc: Unable to load Skel Library"]
    lab.phone.set_command("logcat", "\n".join(f"echo {line}" for line in lines))
    step = lab.start().run("exit 1")
    assert step.blame == ("FAULT_MACHINE", "skel_load_failed")
    assert [line in step.log for line in lines] == [False, True]


def test_a_disk_that_fills_in_a_run_is_the_machines_fault(lab):
    full = "/data/local/tmp/full"
    lab.phone.set_command("stat", f'if [ $1 = -f -a -e {full} ]; then echo free 0 4096; else /bin/stat "$@"; fi')
    lab.start()
    for ending in "exit 1", "echo 12 >outputs/output_0_0.raw; exit 0":
        assert lab.run(f"touch {full}; {ending}").blame == ("FAULT_MACHINE", "device_full")
        (lab.phone.storage / "full").unlink()


def test_a_phone_that_freezes_in_a_run_is_lost_long_before_the_time_limit(lab):
    step = lab.start().hang()
    lab.phone.freeze()
    assert step.blame == ("FAULT_MACHINE", "device_lost")


@pytest.mark.parametrize("allowed", [False, True])
def test_repeated_faults_reboot_a_phone_once_and_only_if_allowed(lab, allowed):
    reboots = lab.phone.storage / "reboots"
    reboots.touch()
    lab.phone.set_command("reboot", "echo once >>/data/local/tmp/reboots")
    lab.start().farm.configure(lab.phone.serial, enrolled=True, mayReboot=allowed)
    for before in "exit 127", "exit 127", "kill -BUS $$", "exit 127", "exit 127":
        assert lab.run(before).blame
    assert reboots.read_text() == ""
    for _ in range(2):
        assert lab.run("exit 127").blame
    assert reboots.read_text() == ("once\n" if allowed else "")
