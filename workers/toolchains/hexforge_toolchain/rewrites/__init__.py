"""Changes to a float model before it is quantized or compiled, with a folder for each graph language."""
