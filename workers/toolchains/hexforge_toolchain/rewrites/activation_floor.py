"""What `unfused_activation` is in both graph languages."""

REASON = "The NPU fuses a curved activation into the layer before it, which costs 10 to 25 dB."
# A clamp keeps the two apart. Below this, each of those activations is within 3e-12 of its limit.
FLOOR = -30.0
