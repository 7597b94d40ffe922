"""What ``hit check`` and ``hit report`` gather. It may use any other stage."""
