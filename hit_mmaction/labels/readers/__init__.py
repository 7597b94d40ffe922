"""One reader for each labelling tool's format."""
