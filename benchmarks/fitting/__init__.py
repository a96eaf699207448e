"""The race to fit an L2 logistic model to coefficients within 1e-5."""
