"""The only door to DQX. The same `approved_checks_for` quarantines rows and re-validates them."""
