"""The Spark session, table references, control tables and MERGE."""
