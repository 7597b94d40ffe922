"""Video backbones, and the weights that they start from."""
