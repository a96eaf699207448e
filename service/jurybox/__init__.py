"""jurybox: one request turns a table into an evaluated, versioned classifier."""

__version__ = "0.1.0"
