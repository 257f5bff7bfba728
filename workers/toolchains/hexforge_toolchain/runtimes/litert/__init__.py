"""LiteRT, which runs a `.tflite`."""
