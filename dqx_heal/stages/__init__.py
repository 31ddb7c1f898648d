"""One module for each stage of a pass, and the estimate. A stage reads Delta, writes Delta and returns a report."""
