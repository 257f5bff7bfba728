import types

import pytest
import torch
from executorch.backends.qualcomm.quantizer.observers.per_block_param_observer import PerBlockParamObserver
from hexforge_toolchain.llm import scale_search, upstream

CONVOLUTION = types.SimpleNamespace(target=torch.ops.aten.conv2d.default, args=())


def make_layer(rows, columns):
    weight = torch.randn(rows, columns, 1, 1, generator=torch.manual_seed(0))
    observer = PerBlockParamObserver(torch.int8, (1, 32, 1, 1), quant_min=-7, quant_max=7)
    observer(weight)
    return upstream.SeqMseModule(weight, None, CONVOLUTION, observer, num_candidates=10)


@pytest.mark.parametrize(("rows", "columns"), [(1, 32), (64, 32), (301, 2048)])
def test_the_search_finds_upstreams_scales_says_where_it_is_and_keeps_no_copy(rows, columns):
    plain, layer, stages = make_layer(rows, columns), make_layer(rows, columns), []
    sample = torch.randn(1, columns, 1, 8)
    answer = plain.operator(sample)
    scale, zero_point = plain.observer.calculate_qparams()
    encoding = 0.8 * scale, zero_point.int()
    plain(sample, answer)
    quantized = plain._per_block_qdq(*encoding)
    with scale_search.followed(7, stages.append):
        assert torch.equal(layer._per_block_qdq(*encoding), quantized)
        layer(sample, answer)
    assert layer.best_candidate_step == plain.best_candidate_step
    assert stages == ["searching for the scales of matrix 1 of 7"]
    assert (layer.nominal_weight, list(layer.parameters())) == (None, [])
