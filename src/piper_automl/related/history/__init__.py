"""The family `history`: columns that are generated from related tables, and the choice among them.

`features` describes a generated column, and `recipe` computes a list of them. `choice` finds that list at fit.
"""
