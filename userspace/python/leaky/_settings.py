# SPDX-License-Identifier: MIT
"""A bucket's settings, from keyword arguments to the command's options."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Integral

Value = str | float | bool | None
# The value of one of the command's bucket options, or several if it may be repeated.
Setting = Value | Sequence[Value]

# These options qualify the limit before them, which is one of those listed. A keyword cannot
# be repeated as an option can, so key_resets stands for a second "resets".
QUALIFIERS = {"burst": ("rate", "period"), "key_burst": ("key_rate",),
              "key_resets": ("key_quota",), "resets": ("quota", "key_quota")}


def spell(keyword: str, value: object) -> Iterator[str]:
    option = "resets" if keyword == "key_resets" else keyword.replace("_", "-")
    if value is None or value is False:
        return
    if value is True:
        yield option
    elif isinstance(value, int) and option == "mode":
        yield f"{option}={value:o}"
    elif isinstance(value, float):
        yield f"{option}={Decimal(str(value)):f}"  # never with an exponent
    elif isinstance(value, (str, Integral)):
        yield f"{option}={value}"
    else:
        raise TypeError(f"{keyword} must be text or a number, not {value!r}")


def pair_qualifiers(values: Mapping[str, Sequence[object]]) -> dict[str, str]:
    """Returns each qualified limit's qualifier. Of two limits, that is for the one it follows."""
    pairs: dict[str, str] = {}
    order = list(values)
    for qualifier in filter(values.get, QUALIFIERS):
        limits = [name for name in order if name in QUALIFIERS[qualifier] and name not in pairs]
        if not limits:
            raise ValueError(f"{qualifier} needs a {QUALIFIERS[qualifier][0]} to go with")
        earlier = [name for name in limits if order.index(name) < order.index(qualifier)]
        limit = earlier[-1] if earlier else limits[0]
        if len(values[qualifier]) != len(values[limit]):
            raise ValueError(f"{qualifier} needs one value for each {limit}; list them in the "
                             "same order, with None for one that has none")
        pairs[limit] = qualifier
    return pairs


def as_options(settings: Mapping[str, Setting]) -> Iterator[str]:
    """The library checks what the options say."""
    values = {keyword: setting if isinstance(setting, (list, tuple)) else [setting]
              for keyword, setting in settings.items()
              if setting is not None and setting is not False}
    pairs = pair_qualifiers(values)
    for keyword in values:
        for index, value in enumerate(() if keyword in QUALIFIERS else values[keyword]):
            yield from spell(keyword, value)
            if qualifier := pairs.get(keyword):
                yield from spell(qualifier, values[qualifier][index])
