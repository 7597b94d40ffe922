"""Generated videos whose classes each need one of HIT's cues."""
