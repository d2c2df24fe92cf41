"""The operators that fill a structure, and the pipelines that they make."""
