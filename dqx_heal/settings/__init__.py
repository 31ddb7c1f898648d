"""The project file, playbooks and the transform vocabulary, as pydantic models. No Spark."""
