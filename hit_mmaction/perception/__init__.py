"""People, objects and keypoints from frames."""
