"""Learning from related tables: accuracy against an analyst and against featuretools, and speed on a long log."""
