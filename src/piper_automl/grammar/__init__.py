"""Structures, which are the shapes of pipelines, and the grammars that derive them. This package needs no library.

`rules` has the paper's grammar, and `family_rules` the one whose structures name families of operators.

In canonical form `>` is associative, `&` is also commutative, a chain has no `N`, and a union has at most one. Length
counts the edges of the longest path, with `N` and concatenations as nodes. Width is the most branches of one
concatenation. Those two bounds barely limit a structure's size, so a third caps its operators.

A rollout completes a structure by random rules. Unbounded rollouts have infinite expected size, so a rollout applies
the bounds at each step. It takes a step only if one rule could still close every `d`, so a user's grammar has no dead
ends. The paper's rules cannot derive a branch that ends in an estimator, which the grammar "stacking" adds.
"""

from piper_automl.grammar.rules import RULES, Grammar
from piper_automl.grammar.structure import Structure

__all__ = ["RULES", "Grammar", "Structure"]
