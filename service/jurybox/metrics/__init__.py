"""Scores, intervals and curves from labels and probabilities."""
