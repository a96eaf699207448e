"""Running work in other processes, and telling every worker how it is going."""
