"""Short names for the arrays in which a binary keeps its modules."""

import re
from collections import Counter
from collections.abc import Mapping

_ANONYMOUS = "_GLOBAL__N_1::"
_BACK_REFERENCE = re.compile(r"S[0-9A-Z]?_")
_MOST_BACK_REFERENCES = 4
"""Each can double the length of a demangled name."""


def short_names(symbols: Mapping[int, str]) -> dict[int, str]:
    """Without namespaces, where that leaves no two alike. Symbols that are alike even so get no name."""
    long = {offset: _demangled(symbol) for offset, symbol in symbols.items()}
    short = {offset: name.rpartition("::")[2] for offset, name in long.items()}
    names: dict[int, str] = {}
    for choice in (long, short):
        uses = Counter(choice.values())
        names |= {offset: name for offset, name in choice.items() if uses[name] == 1}
    return names


def _demangled(symbol: str) -> str:
    if not symbol.startswith("_Z") or len(_BACK_REFERENCE.findall(symbol)) > _MOST_BACK_REFERENCES:
        return symbol
    from itanium_demangler import parse

    try:
        # Link-time optimization adds suffixes such as `.lto_priv.0`.
        return str(parse(symbol.partition(".")[0]) or symbol).replace(_ANONYMOUS, "")
    except Exception:  # The library has no error of its own for a symbol that it does not understand.
        return symbol
