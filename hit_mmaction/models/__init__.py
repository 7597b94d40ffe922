"""The detector, its head and the head's parts."""

from hit_mmaction.upstream import make_importable

# MMDetection's and MMAction2's models cannot be imported before this, whoever comes first.
make_importable()
