"""Learns a transform from examples, as a spreadsheet's Flash Fill does. Start at `search.py`.

An example is a value (`before`) and a person's answer for it (`after`). A program is a chain of playbook steps that
turns every example's value into its answer. Each has a cost, and the cheapest is taken for the one that was meant.
A *mark* in this package is a character that is no letter or digit, such as a comma or a space.

| Module | Job |
|---|---|
| `edits`, `date_programs`, `number_programs` | Find programs that edit a value, or rewrite a date or a number |
| `picks`, `compositions` | Find programs that put an answer together from parts of the value |
| `familiarity` | Tells whether a new value and its result are like the examples |
| `search` | Gathers the programs, and gives a result only where the cheapest ones agree |
"""
