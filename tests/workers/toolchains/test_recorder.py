"""The graphs that the recorder writes, against those of PyTorch's tracer."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils import _pytree as pytree


class Holder(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.conv, self.norm, self.linear = nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.Linear(6, 6)
        self.register_buffer("kept", torch.ones(6))
        self.register_buffer("passing", torch.ones(6), persistent=False)
        self.plain = torch.ones(6)

    # A builtin's name, as nn.Sequential has it.
    def forward(self, input):
        return (self.function(self, input),)


def written_through_a_view(_, x):
    y = x + 1
    y[:, :2].mul_(2)
    return y


def written_under_a_view(_, x):
    y = x + 1
    view = y.flatten()
    y.relu_()
    return view * 2


def written_and_read_again(_, x):
    y = x + 1
    before = y.sin()
    y.relu_()
    return y + before


def written_through_a_part(_, x):
    y = x + 1
    y.chunk(2, 1)[0].zero_()
    return y * 2


def written_through_an_undeclared_view(_, x):
    y = x + 1
    torch.ops.aten._unsafe_view(y, [-1]).sigmoid_()
    return y * 2


USUAL = {
    "a random value that nothing reads": lambda _, x: (torch.randn_like(x.sin()), x + 1)[1],
    "layers": lambda m, x: functional.max_pool2d(m.norm(m.conv(x)).relu_(), 2).flatten(1),
    "every kind of weight": lambda m, x: m.linear(x) * m.kept + m.passing - m.plain,
    "attention": lambda _, x: functional.scaled_dot_product_attention(x, x, x, is_causal=True),
    "a reshape that copies": lambda _, x: x.transpose(1, 2).reshape(6, -1).contiguous().softmax(1),
    "what gives its argument back": lambda _, x: functional.dropout(x.sin(), training=False).float().contiguous() + 1,
    "several results": lambda _, x: torch.stack(x.topk(2).values.unbind(1)) + x.chunk(2, 3)[1].sum(),
    "a new tensor inside": lambda _, x: functional.logsigmoid(x) + torch.arange(6),
    "a constant inside": lambda _, x: torch.where(x > 0, x, torch.tensor(2.0)),
    "indices": lambda _, x: x[:, x.argmax(1).flatten()],
    "resizing": lambda _, x: functional.interpolate(functional.pad(x, (1, 1, 1, 1), "reflect"), scale_factor=2.0),
    "a write of its own": written_and_read_again,
}
UNUSUAL = {
    "a write through a view": written_through_a_view,
    "a write under a view": written_under_a_view,
    "a write through a part": written_through_a_part,
    "a write through an undeclared view": written_through_an_undeclared_view,
    "a write to an input": lambda _, x: x.relu_() + 1,
    "a write to a buffer": lambda m, x: x + m.kept.add_(1),
    "a write that rounds": lambda _, x: x.half().add_(x),
    "a shape that depends on values": lambda _, x: x.nonzero() + 1,
    "a view of an input": lambda _, x: x.flatten(),
}


def lines(program):
    def layout(value):
        return (value.dtype, value.shape, value.stride(), value.storage_offset()) if torch.is_tensor(value) else value

    def line(node):
        origin = [node.meta.get("torch_fn"), node.meta.get("stack_trace")] * (node.op == "call_function")
        values = pytree.tree_map(layout, node.meta.get("val")) if node.op != "output" else None
        return str([node.name, node.target, node.args, node.kwargs, values, *origin])

    # ExecuTorch drops these assertions, and exporting adds one more each time.
    calls = [node for node in program.graph.nodes if node.op != "placeholder" and "_assert_tensor" not in node.name]
    # The order of the weights decides nothing.
    pairs = zip(program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True)
    inputs = sorted(f"{spec} {line(node)}" for spec, node in pairs)
    stored = [sorted(program.state_dict), sorted(program.constants)]
    return [*inputs, *map(line, calls), *stored, program.graph_signature.output_specs, program.call_spec]


def both_ways(function, monkeypatch):
    """Exports and decomposes. Gives each path's programs, and how often the tuned one has used PyTorch's tracer."""
    from hexforge_toolchain.tuned import shortcuts
    from torch.fx.experimental import proxy_tensor

    x = (torch.randn(1, 4, 6, 6),)
    first = torch.export.export(Holder(function).eval(), x)

    def programs():
        exported = torch.export.export(first.module(check_guards=False), x, strict=False)
        tables = {}, torch.export.default_decompositions()
        return [lines(each) for each in (exported, *map(first.run_decompositions, tables))]

    plain, traces, trace = programs(), [], proxy_tensor.dispatch_trace
    monkeypatch.setattr(
        proxy_tensor, "dispatch_trace", lambda *given, **named: traces.append(1) or trace(*given, **named)
    )
    with shortcuts.taken():
        return plain, programs(), len(traces)


@pytest.mark.parametrize("name", USUAL)
def test_it_records_what_the_tracer_would(warm_tasks, monkeypatch, name):
    plain, tuned, traces = both_ways(USUAL[name], monkeypatch)
    assert (tuned, traces) == (plain, 0)


@pytest.mark.parametrize("name", UNUSUAL)
def test_it_leaves_the_rest_to_the_tracer(warm_tasks, monkeypatch, name):
    plain, tuned, traces = both_ways(UNUSUAL[name], monkeypatch)
    assert tuned[1:] == plain[1:]
    assert traces > 0
