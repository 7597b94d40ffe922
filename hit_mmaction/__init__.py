"""The Holistic Interaction Transformer (HIT) as a plugin for MMAction2."""

__version__ = "0.1.0"
