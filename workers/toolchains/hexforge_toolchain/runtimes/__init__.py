"""One folder for each runtime. Its `runtime.py` gives an `interfaces.Runtime`."""
