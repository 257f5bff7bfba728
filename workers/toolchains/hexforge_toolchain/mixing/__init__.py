"""Finds, on a simulation, what each layer adds to the error and which layers need more bits."""
