"""Dagster wiring: thin assets, checks, jobs, sensors and resources around the stages."""
