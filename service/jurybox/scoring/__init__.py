"""The one scorer: plain numbers and a matrix in, probabilities out. No scikit-learn."""
