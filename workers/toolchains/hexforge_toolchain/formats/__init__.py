"""One folder for each source format. Its `source_format.py` gives an `interfaces.SourceFormat`."""
