"""Decoding, clip sampling and encoding."""
