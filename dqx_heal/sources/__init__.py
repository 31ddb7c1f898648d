"""Files into rows, a module per format."""
