"""A worker lowers a model once for all SoCs."""

import torch

from tests.support import models

REUSED = "lowered already"


def compile_for(service, model, soc, out, *flags):
    """Gives the context binary, and whether its lowering was an earlier step's."""
    job = service.json("compile", model, "--soc", soc, "--no-estimate", "-o", out, *flags)
    assert sorted(path.name for path in (out / soc).glob("*lowering*")) == []
    return (out / soc / "forward_0.bin").read_bytes(), REUSED in service.cli("logs", job["id"]).stdout


def test_a_later_soc_gets_the_binary_that_a_compile_from_the_start_gives(service, conv_net, seed, tmp_path):
    first, reused = compile_for(service, conv_net, "SM8650", tmp_path)
    assert not reused
    later, reused = compile_for(service, conv_net, "SM8550", tmp_path)
    assert reused
    assert later != first
    assert compile_for(service, conv_net, "SM8550", tmp_path / "anew", "--no-cache") == (later, False)

    assert not compile_for(service, conv_net, "SM8750", tmp_path, "--no-repair")[1]
    assert not compile_for(service, models.save_conv_net(conv_net, seed + 1), "SM8750", tmp_path)[1]


def test_the_worker_and_the_server_share_one_copy_of_a_large_file(service, seed, tmp_path):
    model = models.save(
        tmp_path / "net.pt2", models.seeded(lambda: torch.nn.Linear(2048, 1024), seed), (torch.randn(1, 2048),)
    )
    job = service.json(
        "compile", model, "--soc", "SM8650", "--precision", "8a8w", "--calibration", "random", "--no-estimate"
    )
    artifacts = {file["name"]: file["sha256"] for file in job["targets"][0]["artifacts"]}
    # The worker keeps the first for the compile, and the second for the check.
    for name in "net.quantized.pt2", "net.pte":
        (stored,) = service.data.glob(f"blobs/*/*/{artifacts[name]}")
        assert stored.stat().st_size > 1 << 20
        assert stored.stat().st_nlink > 1
