"""Decides what a waiting cell should be, and whether that may merge. Plain Python over one bounded sample.

| Step | Where |
|---|---|
| Suggest values, freely | `suggest/` |
| Order them by one score | `rank/` |
| Find a second witness | `witnesses/` |
| Use what people have answered | `lessons/`, `by_example/` |
| Release a group whose sample they confirmed | `sample_groups.py`, `confirmed.py` |
| Refuse what may never merge | `vetoes.py` |

A *witness* is evidence for a change that is independent of the check and of the guess. A *verdict* is what it says.
A *mark* is a person's "right" or "wrong" on a suggestion. A *trial* runs the checks on changed rows,
but `Trials` count how often a method was right where the answer is known.

`probes.py` runs these steps for a pass, `thresholds.py` holds their numbers, and `knowledge/` wraps the libraries.
"""
