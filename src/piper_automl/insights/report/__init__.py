"""Showing a model as HTML: a whole page, or its graph in a notebook."""
