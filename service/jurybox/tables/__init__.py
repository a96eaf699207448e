"""From bytes to tables, and from tables to the matrix that models read."""
