"""Writing a model as a Python script that needs public libraries alone."""
