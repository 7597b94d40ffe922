"""The error that bad input raises."""


class InputError(ValueError):
    """Something the user gave is unusable. The message names the file, the place and the remedy."""
