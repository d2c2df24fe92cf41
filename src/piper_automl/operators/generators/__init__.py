"""Feature generators: transformers that add new columns beside those of the table.

Which one pays differs by table, so each is an operator of its own. SparseLinear and Projection take sparse columns as
they are, and any other operator sees a sketch of them. Trees gain most from text as (N & (Words > SparseLinear)) >
LightGBM.

There is no generator for the targets of a row's nearest neighbours, because beside LightGBM they mostly do harm.
"""
