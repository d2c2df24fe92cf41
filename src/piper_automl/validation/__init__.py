"""Which rows to fit on, to validate on and to hold out."""
