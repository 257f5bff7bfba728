"""What a model will cost on the NPU, found without running it."""
