"""Loading a trained network, and running it as fast as the hardware allows."""
