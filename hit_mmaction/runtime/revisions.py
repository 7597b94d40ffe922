"""The commit of each Hugging Face model that the package names.

A model's ``main`` branch can change at any time, and with it our results and whether a stored actor
head still fits its detector.
"""

_REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


def pinned_revision(name: str) -> str | None:
    """What to give the hub as ``revision``. None, for a model of the user's choice, is ``main``."""
    return _REVISIONS.get(name)
