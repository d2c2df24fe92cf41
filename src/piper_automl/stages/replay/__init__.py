"""Learning from the record, and judging what was learned by replaying whole searches on datasets left out."""
