"""Spreading videos over processes, GPUs and machines."""
