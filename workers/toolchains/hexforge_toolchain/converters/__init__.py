"""Formats that become a `.pt2`."""
