"""Versions and aliases, on any store that can create a file only if it is absent."""
