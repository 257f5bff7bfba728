"""Makes a quantized model more exact than least and greatest values leave it, whatever its format."""
