"""A compile from another SoC's lowering, against one from the start."""

import pytest
import torch

from tests.support import models
from tests.workers.toolchains.test_tuned import Residual, outputs
from tests.workers.toolchains.workbench import SOCS, graph, tensor


class Divided(torch.nn.Module):
    """Two partitions, and between them a state and a weight on the CPU."""

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3)
        self.register_buffer("calls", torch.ones(1))
        self.register_buffer("divisor", torch.rand(14) + 1)

    def forward(self, x):
        return torch.fmod(self.conv(x), self.divisor).relu() + self.calls.add_(1)


def compile_for(bench, soc, task_graph, options, lowering="lowering"):
    graphs = task_graph if isinstance(task_graph, list) else [task_graph]
    task = {"graphs": graphs, "socs": [SOCS[soc]], "options": options, "lowering": lowering}
    done = bench.run(compile=task).succeeded()
    if (left := done.folder / "lowering").exists():
        left.rename(bench.folder / "lowering")
    return done


def program(done):
    """Without the context binaries, whose tensors QNN numbers on from one compile of a process to the next."""
    from executorch.exir._serialize._program import deserialize_pte_binary

    read = deserialize_pte_binary(done.binary.read_bytes())
    read.program.backend_delegate_data.clear()
    return read


def at_precision(bench, net, precision):
    if precision == "fp16":
        return net
    return {**net, "model": str(bench.quantize(net, precision).folder / "quantized.pt2")}


def prepared(bench, module, precision):
    net = graph(models.save(bench.folder / "net.pt2", models.seeded(module), (torch.randn(models.CONV_NET_INPUT),)))
    return at_precision(bench, net, precision)


def refuse_pooling(monkeypatch):
    from executorch.backends.qualcomm.python import PyQnnManagerAdaptor as Qnn

    ask = Qnn.QnnManager.IsNodeSupportedByBackend

    def answer(manager, operators):
        return ask(manager, operators) and "max_pool" not in str(operators[0].GetOpConfig()["name"])

    monkeypatch.setattr(Qnn.QnnManager, "IsNodeSupportedByBackend", answer)


@pytest.mark.parametrize(
    ("module", "options"),
    [
        (Residual, {"precision": "8a8w", "quantizeIo": True}),
        (Residual, {"precision": "fp16", "channelsLast": ["x"]}),
        (Divided, {"precision": "fp16"}),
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
    for name in "layers.json", "forward_0.json":
        assert (later.folder / name).read_text() == (anew.folder / name).read_text()
    assert (later.folder / "forward_0.bin").read_bytes() in later.binary.read_bytes()
    assert program(later) == program(anew) != program(first)
    if not options.get("quantizeIo") and not options.get("channelsLast"):
        assert outputs(later) == outputs(anew)


def test_several_graphs_that_share_their_weights_come_out_the_same(bench):
    nets = [
        graph(models.save_linear(bench.folder / f"{rows}.pt2", rows), [tensor("input", rows, 256)], name=f"rows_{rows}")
        for rows in (1, 8)
    ]
    options = {"htp": {"weightSharing": True}}
    compile_for(bench, "SM8550", nets, options)
    anew = compile_for(bench, "SM8650", nets, options, lowering="")
    later = compile_for(bench, "SM8650", [{**net, "model": "absent"} for net in nets], options)
    assert later.result == anew.result
    assert program(later) == program(anew)


def test_each_soc_gets_its_own_warning_of_a_dilated_convolution_that_may_not_fit(bench, monkeypatch, caplog):
    model = models.save(
        bench.folder / "net.pt2", torch.nn.Conv2d(256, 8, 3, dilation=30), (torch.randn(1, 256, 64, 64),)
    )
    net = graph(model, [tensor("input", 1, 256, 64, 64)])
    monkeypatch.setitem(SOCS, "small", {**SOCS["SM8550"], "vtcmMb": 1})
    for soc, warns in ("SM8650", False), ("small", True):
        compile_for(bench, soc, net, {})
        assert ("VTCM" in caplog.text) == warns


def test_a_soc_that_refuses_a_node_is_compiled_for_from_the_start_and_leaves_no_lowering(bench, monkeypatch):
    net = prepared(bench, Residual, "fp16")
    with monkeypatch.context() as patch:
        refuse_pooling(patch)
        anew = compile_for(bench, "SM8550", net, {})
    assert [each["operator"] for each in anew.report["fallbacks"]] == ["aten.max_pool2d.default"]
    assert not (bench.folder / "lowering").exists()

    assert compile_for(bench, "SM8650", net, {}).report["fallbacks"] == []
    assert (bench.folder / "lowering").exists()
    refuse_pooling(monkeypatch)
    assert compile_for(bench, "SM8550", net, {}).result == anew.result
