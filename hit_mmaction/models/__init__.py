"""The detector, its head and the head's parts."""

from hit_mmaction.upstream import apply_repairs

# MMDetection's and MMAction2's models cannot be imported before this, whoever comes first.
apply_repairs()
