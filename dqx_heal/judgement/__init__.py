"""Is this fix right? Candidates, witnesses and rehearsal, in plain Python over one bounded sample. No I/O."""
