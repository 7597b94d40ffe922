"""Learning from labels who acts, and how their boxes are drawn."""
