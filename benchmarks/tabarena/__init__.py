"""Default fits on the first split of nine TabArena tables, against the losses that others have published."""
