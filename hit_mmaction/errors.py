"""The error that bad input raises."""


class InputError(ValueError):
    """Something the user gave is unusable. The message names the file, the place and the remedy."""


def newer_format(source: object, version: int, latest: int) -> InputError:
    """The error for a file that a later release wrote."""
    return InputError(
        f"{source} has version {version}, and this release reads up to {latest}. "
        "Upgrade hit-mmaction."
    )
