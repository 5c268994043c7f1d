# SPDX-License-Identifier: MIT
"""What an agent keeps on disk for one bucket: who it is in the record, and whom it knows."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

FORMAT = 2


class Unreadable(Exception):
    """The file is damaged, or of a later format."""


@dataclass(frozen=True, kw_only=True)
class Identity:
    record: str
    name: str
    instance: int = 0  # the bucket's instance, which changes with each boot
    generation: int = 0  # this rises with each instance, so that calls can be put in order
    epoch: str = ""  # the epoch of the record that the fields below come from
    roster: int = 0
    hosts: tuple[str, ...] = ()  # after a loss of the record, these must report
    member: bool = False  # another host knows this one, so it may have had credit
    resets: int = 0  # how many of the record's resets the bucket has had
    memory: int = 0  # for how long the leases and the keys of those hosts can matter


def parse(text: bytes) -> Identity:
    fields = json.loads(text)
    if (version := fields.pop("format")) == 1:
        fields["memory"] = 0
    elif version != FORMAT:
        raise ValueError(f"it has format {version!r}, and this leaky-share knows up to {FORMAT}")
    fields["hosts"] = tuple(fields["hosts"])
    kinds = {name: type(value) for name, value in asdict(Identity(record="", name="")).items()}
    if ({name: type(value) for name, value in fields.items()} != kinds
            or not all(isinstance(host, str) for host in fields["hosts"])):
        raise ValueError("a field is missing, unknown or of the wrong type")
    return Identity(**fields)


def load(path: Path) -> Identity | None:
    try:
        return parse(path.read_bytes())
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unreadable(f"cannot use {path}: {error}; remove it to join as a new host") from None


def store(path: Path, identity: Identity) -> None:
    """Replaces the file atomically and durably."""
    new = path.with_name(f".{path.name}.new")
    with new.open("w", encoding="ascii") as file:
        print(json.dumps({"format": FORMAT} | asdict(identity)), file=file, flush=True)
        os.fsync(file)
    new.replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
