"""Samples, applies steps, guards rows, orders versions, settles and undoes."""
