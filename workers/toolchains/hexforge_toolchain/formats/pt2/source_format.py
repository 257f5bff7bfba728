"""`.pt2` as a source format."""

import functools
import importlib

from torch._export import utils as export_utils

from hexforge_toolchain.formats.pt2 import dissection, lineage, model, nodes, quantize
from hexforge_toolchain.interfaces import SourceFormat
from hexforge_toolchain.step import print_failing_node

# What PyTorch imports only when it first needs it.
_LATE_IMPORTS = (
    "sympy.tensor.tensor",
    "torch._export.db.logging",
    "torch._export.passes._node_metadata_hook",
    "torch._export.passes.replace_autocast_with_hop_pass",
    "torch._export.passes.replace_set_grad_with_hop_pass",
    "torch._functorch._aot_autograd.subclass_parametrization",
    "torch._inductor.compiler_bisector",
    "torch._inductor.fx_passes.dedupe_symint_uses",
    "torch._subclasses.schema_check_mode",
    "torch.export._trace",
    "torch.export._unlift",
    "torch.fx.experimental.validator",
    "torch.utils.serialization",
)


def _warm() -> None:
    for module in _LATE_IMPORTS:
        importlib.import_module(module)
    # PyTorch would list every C++ operator again for each library, in each pass: a fifth of a small compile.
    export_utils._materialize_cpp_cia_ops = functools.cache(export_utils._materialize_cpp_cia_ops)
    export_utils._collect_all_valid_cia_ops()


def _print_failing_node(error: Exception) -> None:
    if node := nodes.in_hand(error):
        origin = lineage.origin(node)
        print_failing_node(node.name, origin.operator, origin.source)


FORMAT = SourceFormat(
    warm=_warm,
    load=model.Model,
    quantize=quantize.quantize,
    simulate=quantize.simulate,
    dissect=dissection.Dissection,
    print_failing_node=_print_failing_node,
)
