"""Which CPU kernels a binary needs, against those of a phone's runtime."""

import pytest
import torch
from executorch.runtime import Runtime
from hexforge_toolchain.runtimes.executorch import cpu_kernels
from torch import nn

from tests.support import models
from tests.workers.toolchains.workbench import graph, tensor


class LinearThen(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.linear, self.function = nn.Linear(9, 9), function

    def forward(self, x):
        return self.function(self.linear(x))


def linear_then(folder, function):
    module = models.seeded(lambda: LinearThen(function))
    return graph(models.save(folder / "m.pt2", module, (torch.randn(4, 9),)), [tensor("x", 4, 9)])


def test_an_operator_that_no_runtime_has_is_reported(bench, tmp_path):
    done = bench.compile(linear_then(tmp_path, lambda x: x.median(-1)[0]), noRepair=True)
    assert done.report["missingKernels"] == ["aten::median.dim_values"]


def test_an_operator_that_only_the_emulator_has_is_reported(bench, tmp_path):
    model = linear_then(tmp_path, lambda x: torch.fft.irfft(torch.fft.rfft(x), 9))
    done = bench.compile(model)
    assert bench.sqnr(done, model) > 50
    assert done.report["missingKernels"] == ["aten::_fft_c2r.out"]


def test_portable_kernels_are_on_a_phone_but_not_in_direct_mode(bench, tmp_path):
    model = linear_then(tmp_path, lambda x: torch.fmod(x, 100.0))
    assert bench.compile(model).report["missingKernels"] == []
    assert bench.compile(model, direct=True).report["missingKernels"] == ["aten::fmod.Scalar_out"]


@pytest.mark.usefixtures("warm_tasks")
def test_the_phones_kernels_are_the_emulators_but_for_the_optimized_ones():
    """The emulator's are read from its live registry, so this fails if the lists are misread or change their form."""
    families = ("aten::", "executorch_prim::", "dim_order_ops::")
    emulator = {name for name in Runtime.get().operator_registry.operator_names if name.startswith(families)}
    phone = {name for name in cpu_kernels.executor_runner(direct=False) if name.startswith(families)}
    assert phone ^ emulator == {"aten::_fft_c2r.out", "aten::linear.out"}
