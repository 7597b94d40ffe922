"""A model from actions named in words, or shown in a few clips, with no training run."""
