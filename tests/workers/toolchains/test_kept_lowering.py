"""A compile from another SoC's lowering, against one from the start."""

import pytest
import torch

from tests.support import models
from tests.workers.toolchains.test_tuned import Awkward, Residual, outputs
from tests.workers.toolchains.workbench import SOCS, graph


def compile_for(bench, soc, task_graph, options, lowering="lowering"):
    task = {"graphs": [task_graph], "socs": [SOCS[soc]], "options": options, "lowering": lowering}
    done = bench.run(compile=task).succeeded()
    if (left := done.folder / "lowering").exists():
        left.rename(bench.folder / "lowering")
    return done


def prepared(bench, module, precision):
    net = graph(models.save(bench.folder / "net.pt2", models.seeded(module), (torch.randn(models.CONV_NET_INPUT),)))
    return (
        net if precision == "fp16" else {**net, "model": str(bench.quantize(net, precision).folder / "quantized.pt2")}
    )


@pytest.mark.parametrize(
    ("module", "options"),
    [
        (Residual, {"precision": "8a8w", "quantizeIo": True}),
        (Residual, {"precision": "fp16", "channelsLast": ["x"]}),
        (Awkward, {"precision": "fp16"}),
    ],
)
def test_it_gives_the_same_files_and_report_without_reading_the_model(bench, module, options):
    net = prepared(bench, module, options["precision"])
    first = compile_for(bench, "SM8550", net, options)
    anew = compile_for(bench, "SM8650", net, options, lowering="")
    # Quantizing's notes lie beside the model.
    later = compile_for(bench, "SM8650", {**net, "model": net["model"] + ".absent"}, options)

    assert first.files == later.files
    assert later.result == anew.result
    for name in set(later.files) - {"model.pte"}:
        assert (later.folder / name).read_bytes() == (anew.folder / name).read_bytes(), name
    assert (later.folder / "forward_0.bin").read_bytes() != (first.folder / "forward_0.bin").read_bytes()
    # ExecuTorch puts the time before each context binary.
    differing = sum(
        ours != theirs for ours, theirs in zip(later.binary.read_bytes(), anew.binary.read_bytes(), strict=True)
    )
    assert differing <= 8 * later.report["partitions"]
    if not options.get("quantizeIo") and not options.get("channelsLast"):
        assert outputs(later) == outputs(anew)


class Product(torch.nn.Module):
    def forward(self, x):
        return (x @ x.transpose(2, 3)).relu()


def test_a_soc_that_refuses_a_node_is_compiled_for_from_the_start_and_leaves_no_lowering(bench):
    """The oldest HTP that shares lowerings has no product of two 16-bit activations."""
    net, options = prepared(bench, Product, "16a16w"), {"precision": "16a16w"}
    anew = compile_for(bench, "SXR2230P", net, options)
    assert any("QNN rejected it" in each["reason"] for each in anew.report["fallbacks"])
    assert not (bench.folder / "lowering").exists()

    assert compile_for(bench, "SM8650", net, options).report["fallbacks"] == []
    assert (bench.folder / "lowering").exists()
    assert compile_for(bench, "SXR2230P", net, options).result == anew.result
