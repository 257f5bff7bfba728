"""What `wide_weights` is in both graph languages."""

REASON = "The NPU cuts a 16-bit weight off at 32639, so the scales leave the integers above that unused."
# It splits each into two signed bytes, the largest of which are 0x7F.
STRETCH = 32767 / 0x7F7F
