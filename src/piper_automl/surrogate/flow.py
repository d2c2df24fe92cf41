"""Features that say how data flows through a structure to its last estimator."""

from typing import NamedTuple

from piper_automl.grammar.structure import Structure, term_of
from piper_automl.grammar.terms import CHAIN, UNION, Term

FLOW_FEATURES = (
    "raw_reaches_last",
    "feature_blocks_at_last",
    "estimators_in_parallel",
    "estimators_on_raw",
    "stacking_depth",
    "fewest_transformers_to_last",
    "most_transformers_to_last",
)


class _Block(NamedTuple):
    """The columns that one node emits. The counts are of the nodes on the paths that lead to those columns."""

    emitted_by: str
    has_features: bool
    depth: int
    fewest_transformers: int
    most_transformers: int


_RAW = _Block("source", True, 0, 0, 0)


def flow_features(structure: Structure) -> tuple[int, ...]:
    """Return the value of each of `FLOW_FEATURES`.

    >>> flow_features(Structure.parse("(N & (t > e) & e) > e"))
    (1, 1, 2, 1, 1, 0, 1)
    """
    read_by_estimators: list[list[_Block]] = []
    _outputs(term_of(structure), [_RAW], read_by_estimators)
    *inner, last = read_by_estimators
    return (
        int(_RAW in last),
        sum(block.has_features for block in last),
        sum(block.emitted_by == "e" for block in last),
        sum(_RAW in blocks for blocks in inner),
        max(block.depth for block in last),
        min(block.fewest_transformers for block in last),
        max(block.most_transformers for block in last),
    )


def _outputs(term: Term, blocks: list[_Block], read_by_estimators: list[list[_Block]]) -> list[_Block]:
    if term.kind == UNION:
        return [block for branch in term.parts for block in _outputs(branch, blocks, read_by_estimators)]
    if term.kind == CHAIN:
        for part in term.parts:
            blocks = _outputs(part, blocks, read_by_estimators)
    if term.kind in (CHAIN, "N"):
        return blocks
    if is_estimator := term.kind == "e":
        read_by_estimators.append(blocks)
    _, has_features, depths, fewest, most = zip(*blocks, strict=True)
    transformers = min(fewest) + (not is_estimator), max(most) + (not is_estimator)
    return [_Block(term.kind, any(has_features) and not is_estimator, max(depths) + is_estimator, *transformers)]
