# The rest of this file needs no editing. It imports the modules of PIPER that fit a recipe from the compressed copies
# in SOURCES. `print(PIPER.get_source("piper_automl.model.recipe"))` shows one of them.

import base64
import builtins
import hashlib
import importlib
import importlib.abc
import importlib.util
import sys
import zlib
from typing import Any


class EmbeddedPackage(importlib.abc.MetaPathFinder, importlib.abc.InspectLoader):
    """Imports the copies under a name of their own, so that they never mix with an installed PIPER."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources
        self.name = "piper_automl_" + hashlib.sha256(repr((__name__, sources)).encode()).hexdigest()[:12]

    def load(self, module: str, attribute: str) -> Any:
        if not any(getattr(finder, "name", None) == self.name for finder in sys.meta_path):
            sys.meta_path.insert(0, self)
        return getattr(importlib.import_module(self._private(module)), attribute)

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        if fullname.partition(".")[0] == self.name and self._original(fullname) in self.sources:
            return importlib.util.spec_from_loader(fullname, self)
        return None

    def is_package(self, fullname: str) -> bool:
        return any(module.startswith(self._original(fullname) + ".") for module in self.sources)

    def get_source(self, fullname: str) -> str:
        return zlib.decompress(base64.b85decode(self.sources[self._original(fullname)])).decode()

    def exec_module(self, module: Any) -> None:
        module.__builtins__ = vars(builtins) | {"__import__": self._import}
        file_name = module.__name__.replace(".", "/") + ".py"
        exec(compile(self.get_source(module.__name__), file_name, "exec", dont_inherit=True), vars(module))

    def _import(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        return builtins.__import__(self._private(name), *arguments, **keywords)

    def _private(self, module: str) -> str:
        package, dot, rest = module.partition(".")
        return self.name + dot + rest if package == "piper_automl" else module

    def _original(self, module: str) -> str:
        return module.replace(self.name, "piper_automl")
