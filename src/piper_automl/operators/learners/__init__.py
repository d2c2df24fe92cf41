"""The operators that an `e` may be. Most have one form for classification and one for regression."""
