"""The rewrites of how a `.pt2` is to be quantized. They get a module that the quantizer has just annotated."""

from hexforge_toolchain.formats.pt2 import lineage, nodes
from hexforge_toolchain.rewrites.driver import Rewrites

AFTER_ANNOTATION = Rewrites(__name__, nodes.source, ["narrow_operands"], lineage.name)
