"""The surrogate, which predicts how well a structure will do on a table, and the features that it reads."""
