"""Finds the nodes at which the vendor's compiler fails or goes wrong, and a change that mends each."""
