"""Fixes inferred from the user's own data, with no model. Probes write nothing."""
