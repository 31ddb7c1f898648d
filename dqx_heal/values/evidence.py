"""How much evidence proves a reading. Numbers and dates share these thresholds.

Here a witness is a value with only one reading, which shows how its column is written: `25/03/2026` has the day first.
A stray is a rare value that is written unlike the rest of its column.
"""

MIN_WITNESSES = 2  # one value may be a stray
MANY_WITNESSES = 20  # this many are never taken for strays, however long the column is
STRAY_RATIO = 10  # values that are outnumbered ten to one are strays, and prove nothing

IN_DOUBT = ""  # given in place of a text that a cast would misread; no type accepts it, so the row is quarantined
