"""Outputs with errors of a chosen risk: written by a language model, or planted by rule."""
