"""Is this fix right? Plain Python over one bounded sample, with no Spark and no I/O."""
