"""A flag that a real runner lacks must fail a test here, and not first on a Snapdragon."""

from tests.device_farm import doubles
from tests.device_farm.driven_farm import RUNNER_DOUBLE
from tests.llm.runner_double import LLAMA_RUNNER

# Each with flags of its own, and one that only another runner has.
CASES = [
    (doubles.EXECUTOR_RUNNER, "--shared_buffer --warm_up 1", "--domain_id"),
    (RUNNER_DOUBLE, "--model_path=model.pte", "--output_dir"),
    (doubles.DIRECT_RUNNER, "--domain_id 3", "--iteration"),
    (doubles.NET_RUN, "--use_native_input_files --input_list list", "--input_list_path"),
    (doubles.PROFILE_VIEWER, "--input_log log", "--output_dir"),
    (LLAMA_RUNNER, "--shared_buffer --seq_len 8", "--decode_from"),
]


def test_a_double_takes_the_real_runners_flags_and_refuses_any_other(rig):
    phone = rig.start_phone("SM8650", abi="arm64-v8a")
    (phone.storage / "before").write_text("echo started; exit 0")
    for script, own, foreign in CASES:
        (phone.storage / "runner").write_text(script)
        command = "cd /data/local/tmp; sh runner {} 2>&1; echo status $?"
        assert phone.shell(command.format(own)) == "started\nstatus 0\n"
        refusal = phone.shell(command.format(f"{own} {foreign} 1"))
        assert refusal == f"ERROR: unknown command line flag '{foreign}'\nstatus 1\n"
