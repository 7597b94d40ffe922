"""Writing a model as graphs, and checking them against torch."""
