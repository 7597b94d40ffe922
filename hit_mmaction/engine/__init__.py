"""Hooks and loops for MMEngine's runner."""
