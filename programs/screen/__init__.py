"""The built-in validator: CPU only, no key."""
