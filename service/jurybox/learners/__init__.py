"""Fitting: rows in, and a scorer of plain numbers out."""
