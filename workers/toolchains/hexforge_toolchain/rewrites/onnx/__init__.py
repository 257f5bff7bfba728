"""The rewrites of an ONNX `Model`, in order."""

from hexforge_toolchain.formats.onnx import nodes
from hexforge_toolchain.rewrites.driver import Rewrites

REWRITES = Rewrites(__name__, nodes.source, ["fused_operators", "attention_masks"])
