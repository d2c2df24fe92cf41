"""Transformers that make new columns.

Which one pays differs by table, so each is an operator of its own. SparseLinear and Projection take sparse columns as
they are, and any other operator sees a sketch of them. Trees gain most from text as (N & (Words > SparseLinear)) >
LightGBM.

The targets of a row's nearest neighbours are no maker: beside LightGBM they mostly do harm.
"""
