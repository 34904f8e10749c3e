"""What people touch: the `chartproof` command."""
