"""Structures, which are the shapes of pipelines, and the grammars that derive them. Pure Python."""

from piper_automl.grammar.rules import RULES, Grammar
from piper_automl.grammar.structure import Structure

__all__ = ["RULES", "Grammar", "Structure"]
