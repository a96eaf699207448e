"""Learning what a text, or one value among many, says of the label."""
