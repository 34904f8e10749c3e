"""Detects, localizes and corrects an error in a note (Toma et al., MEDIQA-CORR 2024)."""
