"""A tiny random Llama through both steps, with a recipe that searches for scales."""

import torch
from hexforge_toolchain import tasks
from hexforge_toolchain.llm import weight_copies

from tests.support import language_models
from tests.workers.toolchains.workbench import SOCS

BUILD = {"recipe": "llama3_2-1b_instruct", "cacheBits": 8, "prefillLen": 8, "contextLen": 32}
TASKS = {
    "calibrated": {"llmCalibrate": {"build": BUILD, "text": "text.txt"}},
    "compiled": {"llmCompile": {"build": BUILD, "soc": SOCS["SM8650"], "shards": 1, "weightSharing": True}},
}


def test_no_pass_writes_to_a_shared_weight_and_no_float_matrix_is_kept(warm_tasks, tmp_path, monkeypatch):
    from hexforge_toolchain.tuned import weights

    language_models.save_model(tmp_path / "model")
    (tmp_path / "text.txt").write_text("One short text.")
    alias, stages, shared = weight_copies._alias_if_large, [], []

    def watch(original, value, *arguments, **named):
        if weight_copies._is_large(value):
            shared.append((value.data, value.data.clone()))
        return alias(original, value, *arguments, **named)

    def watch_partition(program, specs):
        shared.extend((each.data, each.data.clone()) for each in program.state_dict.values())
        return copy_partition(program, specs)

    copy_partition = weights._copy_partition
    monkeypatch.setattr(weights, "_copy_partition", watch_partition)
    monkeypatch.setattr(weight_copies, "_LEAST_BYTES", 1024)
    monkeypatch.setattr(weight_copies, "_alias_if_large", watch)
    for name, task in TASKS.items():
        shared.clear()
        (tmp_path / name).mkdir()
        assert "failure" not in tasks.run(task, tmp_path, tmp_path / name, stages.append)
        assert len(shared) >= 8
        assert all(torch.equal(now, before) for now, before in shared)

    weights = torch.export.load(tmp_path / "calibrated/kv_forward.pt2").state_dict.values()
    matrices = [weight for weight in weights if weight.numel() >= 128 * 64]
    assert len(matrices) >= 8
    assert not any(weight.is_floating_point() for weight in matrices)
    assert [stage.split(" matrix ")[1] for stage in stages if "scales" in stage] == [f"{n} of 8" for n in range(1, 9)]
