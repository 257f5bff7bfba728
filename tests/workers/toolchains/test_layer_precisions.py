import pytest
from hexforge_toolchain.layer_precisions import Layer, assign
from hexforge_toolchain.messages import LayerPrecision, TaskError

LAYERS = [
    Layer("conv2d", ["layer1", "layer1.conv"], ["conv2d", "aten.conv2d"]),
    Layer("relu", ["layer1"], ["relu", "aten.relu"]),
    Layer("conv2d_1", ["layer10"], ["conv2d", "aten.conv2d"]),
]
PRECISIONS = ["fp16", "8a8w", "16a8w"]


def by_name(name, precision="fp16"):
    return LayerPrecision(name, None, precision)


def by_operator(operator, precision="fp16"):
    return LayerPrecision(None, operator, precision)


def test_a_module_covers_what_is_inside_it_and_no_namesake():
    assert assign(LAYERS, [by_name("layer1")], PRECISIONS) == {"conv2d": "fp16", "relu": "fp16"}


def test_the_most_specific_rule_wins_in_any_order():
    rules = [by_name("layer1.conv"), by_name("layer1", "8a8w"), by_operator("Conv2d", "16a8w")]
    expected = {"conv2d": "fp16", "relu": "8a8w", "conv2d_1": "16a8w"}
    assert assign(LAYERS, rules, PRECISIONS) == assign(LAYERS, rules[::-1], PRECISIONS) == expected


@pytest.mark.parametrize("name", ["aten.relu", "aten::relu.out", "relu/2", "relu/ClipFusion/", "relu/0_token_7"])
def test_an_operator_or_a_node_that_was_made_from_the_users_is_taken_as_a_name(name):
    assert assign(LAYERS, [by_name(name)], PRECISIONS) == {"relu": "fp16"}


@pytest.mark.parametrize(
    ("rule", "fix"),
    [
        (by_name("layer1/2"), "Did you mean layer1"),
        (by_name("layer1.cnov"), "Did you mean layer1.conv"),
        (by_operator("conv"), "Did you mean conv2d?"),
        (by_operator("softmax"), "It has: conv2d, relu."),
        (by_name("layer1", "4a4w"), "Use one of: fp16, 8a8w, 16a8w."),
    ],
)
def test_a_rule_that_cannot_apply_is_refused_with_what_could(rule, fix):
    with pytest.raises(TaskError) as refusal:
        assign(LAYERS, [rule], PRECISIONS)
    assert refusal.value.diagnosis["fix"].startswith(fix)
    assert refusal.value.diagnosis["fault"] == "FAULT_INPUT"
