"""What everyone knows, from well-kept libraries. Each is asked only about a column whose good values it explains."""
