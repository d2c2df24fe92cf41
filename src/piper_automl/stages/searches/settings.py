"""The section `searches` of params.yaml, checked."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from piper_automl.errors import PiperError, require_integer, require_one_of, require_positive
from piper_automl.grammar import Structure
from piper_automl.search.best_first import VARIANTS, BestFirst
from piper_automl.search.optimizers.by_name import OPTIMIZERS
from piper_automl.stages.project import Params, fingerprint, require_name_for_file
from piper_automl.stages.record.tables import ListedTable, checked_tables
from piper_automl.stages.surrogates import surrogate_files
from piper_automl.surrogate.archive import summary_of
from piper_automl.surrogate.by_name import FIXED_ORDER, RANDOM


@dataclass(frozen=True)
class SearchVariant:
    """An entry of `searches.variants`. With a `structure` there is no search, and so no surrogate."""

    surrogate: str | None = None
    search: str = "piper"
    aggregate: str | None = None
    completions: int | None = None
    grammar: Any = None
    optimizer: str = "auto"
    structure: str | None = None

    def __post_init__(self) -> None:
        require_one_of("search", self.search, ("auto", *VARIANTS))
        require_one_of("optimizer", self.optimizer, ("auto", *OPTIMIZERS))
        self.search_parameter()
        if self.structure:
            Structure.parse(self.structure)

    def search_parameter(self) -> str | BestFirst:
        """Return the value for an estimator's `search` parameter."""
        settings: dict[str, Any] = {
            "aggregate": self.aggregate,
            "completions": self.completions,
            "grammar": self.grammar,
        }
        if any(value is not None for value in settings.values()):
            if self.search == "auto":
                raise PiperError("The search 'auto' takes no aggregate, completions or grammar")
            return BestFirst(self.search, **settings)
        return self.search if self.search == "auto" else BestFirst(self.search)

    @property
    def is_plain(self) -> bool:
        """Whether it is `search="piper"` as a user gets it, and so says how good its surrogate is."""
        return self == SearchVariant(self.surrogate)

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class Searches:
    """Each search has `seconds` on `cores`. `digests` has the hash of each variant's surrogate, if the stages
    train it.
    """

    variants: dict[str, SearchVariant]
    tables: list[ListedTable]
    seeds: list[int]
    seconds: float
    cores: int
    against: str
    digests: dict[str, str]

    @classmethod
    def of(cls, params: Params) -> "Searches":
        section, files = params["searches"], surrogate_files(params)
        require_positive("searches.seconds", section["seconds"])
        require_integer("searches.cores", section["cores"], 1)
        for seed in section["seeds"]:
            require_integer("Each of searches.seeds", seed, 0)
        variants = {str(name): _variant(name, entry, section) for name, entry in section["variants"].items()}
        require_one_of("searches.against", section["against"], variants)
        digests = {}
        for name, variant in variants.items():
            if variant.surrogate in files:
                digests[name] = summary_of(files[variant.surrogate])[0]
            elif not variant.structure:
                require_one_of(f"searches.variants.{name}.surrogate", variant.surrogate, [*files, RANDOM, FIXED_ORDER])
        tables = checked_tables(section["datasets"], "searches.datasets")
        return cls(
            variants, tables, section["seeds"], section["seconds"], section["cores"], section["against"], digests
        )

    def fingerprint(self, variant: str, table: ListedTable) -> str:
        """Hash all that the user asks of a search. What its surrogate has learned is no part of that."""
        return fingerprint(self.variants[variant].given, self.seconds, self.cores, table.target, table.problem)


def _variant(name: object, entry: Params | None, section: Params) -> SearchVariant:
    require_name_for_file("searches.variants", name)
    try:
        variant = SearchVariant(**entry or {})
    except (TypeError, PiperError) as error:
        raise PiperError(
            f"searches.variants.{name} takes surrogate, search, aggregate, completions, grammar, optimizer and "
            f"structure. {error}"
        ) from error
    return variant if variant.structure or variant.surrogate else replace(variant, surrogate=section["surrogate"])
