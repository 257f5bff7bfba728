"""ExecuTorch, with its Qualcomm backend. It takes `.pt2` models."""
