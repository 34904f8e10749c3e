"""Side-by-side measurements. Each module runs with `python -m`."""
