"""The features of a structure that names families, and what a table's probes say about those families."""

import math
from collections.abc import Mapping
from functools import lru_cache

from piper_automl.grammar.families import FAMILIES, LEARNER_FAMILIES
from piper_automl.grammar.structure import Structure, families_of, term_of
from piper_automl.operators.catalogues import family_of
from piper_automl.surrogate.flow import flow_features
from piper_automl.surrogate.paper_features import STRUCTURAL_FEATURES, structural_features
from piper_automl.surrogate.probes import PROBED_GENERATORS

# The paper's six counts, how often each family comes before the last learner, and the family of that learner.
STRUCTURE_FEATURES = (
    *STRUCTURAL_FEATURES,
    *(f"has_{family}" for family in FAMILIES),
    *(f"ends_in_{family}" for family in LEARNER_FAMILIES),
    *("ends_in_trees", "reads_table", "is_scaled", "is_rotated", "lacks_own_columns", "lacks_scaling"),
)
# A probe measures how much of a quick model's errors something explains. In order, these are: the share that the
# structure's feature generators explain; the share that the generators which it lacks explain; how far a small model of
# its last learner's family is behind the quick model; the share that this small model explains; and the share that one
# of its inner learner's family explains.
MATCHED_PROBES = ("probe_features_used", "probe_features_lacked", "probe_behind", "probe_last", "probe_inner")

# The quick model is made of trees, so those families need no probe of their own.
_PROBES_OF_LEARNERS = {"kernel": "smooth", "network": "smooth", "linear": "linear", "neighbours": "neighbours"}


@lru_cache(4096)
def structure_features(structure: Structure) -> tuple[int, ...]:
    """Return the value of each of `STRUCTURE_FEATURES`.

    >>> features = dict(zip(STRUCTURE_FEATURES, structure_features(Structure.parse("(N&means)>scale>kernel"))))
    >>> [name for name in STRUCTURE_FEATURES[6:] if features[name]]
    ['has_scale', 'has_means', 'ends_in_kernel', 'reads_table', 'is_scaled']
    """
    *before, last = families_of(structure)
    in_chain = [part.family for part in term_of(structure).parts]
    is_scaled, is_rotated, ends_in_trees = "scale" in in_chain, "rotate" in in_chain, last in ("boosting", "forest")
    # Scaling and rotating keep what the table says, where a branch of generated features alone does not.
    reads_table = bool(structure.count("N") or flow_features(structure)[0] or in_chain[0] in ("scale", "rotate"))
    # Trees split on single columns, which a rotation mixes. The other learners need their columns on one scale.
    lacks_own_columns, lacks_scaling = (
        ends_in_trees and (is_rotated or not reads_table),
        not (ends_in_trees or is_scaled),
    )
    return (
        *structural_features(structure),
        *map(before.count, FAMILIES),
        *(int(family == last) for family in LEARNER_FAMILIES),
        *map(int, (ends_in_trees, reads_table, is_scaled, is_rotated, lacks_own_columns, lacks_scaling)),
    )


def matched_probes(structure: Structure, described: Mapping[str, float]) -> tuple[float, ...]:
    """A tree would need many splits to learn which probe speaks for which family, so they are matched here."""
    *before, last = families_of(structure)
    # Indicators of every category tell a model what the categories' target means do.
    used = {"means" if family == "indicators" else family for family in before}
    shares: dict[str, float] = {}
    for name in PROBED_GENERATORS:
        shares[family_of(name)] = max(shares.get(family_of(name), 0), _share(described, name))
    inner = [_share(described, _PROBES_OF_LEARNERS[family]) for family in before if family in _PROBES_OF_LEARNERS]
    own = _PROBES_OF_LEARNERS.get(str(last))
    return (
        sum(share for family, share in shares.items() if family in used),
        sum(share for family, share in shares.items() if family not in used),
        described.get(f"probe_{own}_lag", math.nan) if own else 0,
        _share(described, own) if own else 0,
        max(inner, default=0),
    )


def _share(described: Mapping[str, float], probe: str) -> float:
    """A probe is the root of a share, and NaN where it does not apply to the table."""
    root = described.get(f"probe_{probe}", math.nan)
    return root**2 if root > 0 else 0
