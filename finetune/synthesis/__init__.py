"""The first two stages of distillation: making examples, and choosing among them."""
