"""Plain typed data, with no I/O and no torch."""
