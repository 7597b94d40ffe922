"""The detector, its head and the head's parts."""
