"""What a job runs: from a request to a stored, evaluated model."""
