"""Why a node stays on the CPU when a tensor's values decide its shape.

The server knows a failed job's cause by the first two: see server/jobs/kind/data_shapes.cc.
"""

SIZES_AN_OUTPUT = "the shape of its result, and so of an output, depends on the data"
SIZES_ITS_RESULT = "the shape of its result depends on the data"
FOLLOWS = "its shape depends on the data"
