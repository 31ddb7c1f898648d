"""What things are: statuses, violations, steps, fixes and decisions. No Spark, no I/O."""
