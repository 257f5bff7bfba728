"""Makes arrays of the samples that people have: pictures, and lines of text."""
