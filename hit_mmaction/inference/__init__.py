"""Loading a model, and the way from a video to results and events."""
