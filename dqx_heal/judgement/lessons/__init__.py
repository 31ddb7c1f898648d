"""Lessons: what the answers of people teach about the rows that still wait, and which rows to ask about next."""
