"""A Spark as strict as Databricks serverless. `test_serverless.py` runs `project.py` on it."""
