"""Other servers' protocols, each a thin translation onto `operations.prediction`."""
