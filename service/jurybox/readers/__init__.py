"""From bytes to tables, one file for each format."""
