"""The rewrites of a module from `ExportedProgram.module`, in order. `applies` is also shown the program itself."""

from hexforge_toolchain.formats.pt2 import nodes
from hexforge_toolchain.rewrites.driver import Rewrites

REWRITES = Rewrites(__name__, nodes.source, ["attention_masks"])
