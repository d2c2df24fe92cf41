"""The experiments of the PIPER paper and the BLDS poster. docs/claims.md gives their results."""
