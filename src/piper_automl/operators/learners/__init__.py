"""The operators that an `e` may be, each in a form for classes and one for numbers."""
