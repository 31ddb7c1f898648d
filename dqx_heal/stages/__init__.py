"""One module per asset, and what they share. A stage reads Delta, writes Delta and returns a small report."""
