"""A model name in, a `dspy.LM` out. Privacy and retry settings live here alone."""
