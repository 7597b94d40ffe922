"""Linking and trimming of action tubes."""
