"""LiteRT's models."""
