"""Trains the encoder student, which runs as a `Screen`."""
