"""Data sets, transforms and label formats."""
