"""Running a trained network as fast as the hardware allows."""
