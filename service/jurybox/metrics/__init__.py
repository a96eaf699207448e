"""Scores and curves from labels and probabilities, with the definitions of scikit-learn."""
