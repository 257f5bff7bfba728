"""A float model, and what ONNX Runtime's quantizer will be told about it."""

from dataclasses import dataclass, field
from typing import Any

from hexforge_toolchain.formats.onnx.model import Model
from hexforge_toolchain.messages import Quantization
from hexforge_toolchain.refining.wiring import Encoding
from hexforge_toolchain.rewrites.driver import Context


@dataclass(frozen=True)
class Plan:
    model: Model
    # By node, for those that a rule covers.
    precisions: dict[str, str]
    # By tensor.
    overrides: dict[str, list[dict[str, Any]]]
    extra_options: dict[str, Any] = field(default_factory=dict)
    # By computed tensor, once it is refined: of its own encoding and the one it is converted to, that with more bits.
    finest: dict[str, Encoding] = field(default_factory=dict)

    @property
    def graph(self) -> Any:
        return self.model.proto.graph


def is_for_older_htp(_plan: Plan, context: Context) -> bool:
    return isinstance(context.settings, Quantization) and bool(context.settings.htp_version)
