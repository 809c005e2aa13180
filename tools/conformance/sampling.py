"""Seeded samples that cover every family and variant of a suite."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Case(NamedTuple):
    name: str
    family: str = ""
    """The operator, function or program."""
    variant: str = ""
    """Usually the data types."""
    excess: float = 0
    """Estimated work as a multiple of the suite's limit: above 1, the case is too large."""


def draw(cases: Iterable[Case], size: int | None, seed: int) -> list[Case]:
    """Return at most `size` cases, in their given order.

    Each family gets a case first, then each variant, then each variant a second one, and so on; so a larger sample
    contains every smaller one. Cases that are too large stay out, except the smallest of a variant that has no other.
    """
    unique = list({case.name: case for case in cases}.values())
    variants: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in sorted(unique, key=lambda case: hashlib.sha256(f"{seed} {case.name}".encode()).digest()):
        variants[case.family, case.variant].append(case)
    ranked = []
    variants_seen: Counter[str] = Counter()
    for position, ((family, _), members) in enumerate(variants.items()):
        eligible = [case for case in members if case.excess <= 1] or [min(members, key=lambda case: case.excess)]
        ranked += [(depth, variants_seen[family], position, case.name) for depth, case in enumerate(eligible)]
        variants_seen[family] += 1
    chosen = {name for *_, name in sorted(ranked)[:size]}
    return [case for case in unique if case.name in chosen]
