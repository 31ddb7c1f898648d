"""The review app: pages over the review snapshot and the decision inbox. It imports neither Spark nor Dagster."""
