"""Importing this registers the models that need nothing of MMAction2's."""

# ruff: noqa: F401

from hit_mmaction.models import detector, phrase_classifier, pose_encoder, trail_encoder
from hit_mmaction.models.backbones import colours, xclip
from hit_mmaction.models.interaction import fusion
