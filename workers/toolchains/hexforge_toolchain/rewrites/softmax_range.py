"""What the rewrites of this name share."""

REASON = "The NPU's 16-bit softmax is wrong for scores whose whole range is narrow, as that of faint attention is."
# On the emulator, a range of 0.12 is wrong and one of 0.24 is right.
LEAST_RANGE = 0.25
