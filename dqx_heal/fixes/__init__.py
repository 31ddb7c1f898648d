"""Fixes as data, and the Column and DataFrame functions that guard, measure and apply them."""
