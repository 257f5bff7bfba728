"""ONNX models. Nothing here imports PyTorch."""
