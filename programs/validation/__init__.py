"""Validators: the call that they share, the language-model validator and the ensemble."""
