"""Following several cameras for days, and telling of events as they start and end."""
