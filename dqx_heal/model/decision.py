"""What a person can decide about a waiting row."""

APPROVE, REJECT, RETRY, FIX, EDIT = "approve", "reject", "retry", "fix", "edit"
