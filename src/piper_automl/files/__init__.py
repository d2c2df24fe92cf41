"""Reading a table from a file or another source into a DataFrame, and writing predictions to a file."""
