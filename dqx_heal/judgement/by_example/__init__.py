"""Transforms learnt from examples: the simplest chains of the vocabulary that turn each value into its answer."""
