import json
import signal

import pytest

from tests.support.service import descendants, is_running, wait_for


@pytest.mark.parametrize(("program", "kind"), [("server", "COMPILE"), ("worker", "COMPILE"), ("farm", "RUN")])
def test_a_kill_in_mid_step_loses_no_job_and_it_finishes_once(service, slow_net, program, kind):
    label = f"killed={program}"
    client = service.start_cli("compile", slow_net, "--soc", "SM8650", "--validate", "--label", label, "--json")
    (job,) = wait_for(lambda: service.json("jobs", "--label", label)["jobs"], "the job")
    if program == "farm":
        # A run is over too soon to be caught, unless the farm is frozen as it is handed one.
        service.wait_for_step(job["id"], "COMPILE")
        service.processes["farm"].send_signal(signal.SIGSTOP)
    step = service.wait_for_step(job["id"], kind)
    children = descendants(service.processes[program].pid)
    service.stop(program, signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, children)), "its children to die")
    service.start(program)

    ended = json.loads(service.finish_cli(client).stdout)
    assert ended["id"] == job["id"]
    assert ended["targets"][0]["validation"]["passed"]
    assert [s["state"] for s in ended["steps"]] == ["STATE_SUCCEEDED"] * 4
    assert [s["attempts"] for s in ended["steps"] if s["id"] == step["id"]] == [1 if program == "server" else 2]
    assert len(service.json("jobs", "--label", label)["jobs"]) == 1
