"""PIPER and its peers on the tables that we work on, by the loss on rows that none of them saw."""
