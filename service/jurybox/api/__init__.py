"""HTTP: routes, their documentation, keys, metrics and the shape of errors."""
