"""ONNX Runtime, with its QNN provider. It takes ONNX models. Nothing here imports PyTorch."""
