"""Fixes proposed by a language model, which is untrusted and may be down. Writes nothing."""
