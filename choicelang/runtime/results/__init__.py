"""What a fit found, as typed records and as JSON."""
