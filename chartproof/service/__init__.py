"""The HTTP service. All but its options need the `serve` extra."""
