"""From tables to the matrix that models read: kinds of column, reading rules and transforms."""
