"""Logistic regression: the objective, its solvers, and the table of coefficients."""
