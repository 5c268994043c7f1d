# SPDX-License-Identifier: MIT
"""The command leaky-share."""

import argparse
import json
import logging
import os
import re
import signal
import sys
import threading
from pathlib import Path
from typing import NoReturn

from leaky._library import from_c

from .bucket import snapshot

try:
    from . import serve, status
    from .store import Store, StoreError
except ModuleNotFoundError as missing:
    sys.exit(f"leaky-share: {missing}; install python3-redis, or the extra leaky[share]")

USAGE_ERROR = 2
VERBS = ("serve", "status", "resume", "reset")
USAGE = """leaky-share [serve] [BUCKET...]
       leaky-share status [--json] [BUCKET...]
       leaky-share resume|reset BUCKET..."""
HELP = """Fetches credit for shared buckets from the Redis or Valkey that LEAKY_STORE names.

  serve    those buckets, or all shared ones as they come and go
  status   show the hosts, their limits and their recent use
  resume   lift the fleet's hold, and stop waiting for hosts and replicas that are missing
  reset    the same, and forget all that the fleet has used

The last three also take the name of a record. See leaky-share(8)."""


class PlainText(logging.Formatter):
    """A name or an error from the store must not drive a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return f"leaky-share: {printable(record.getMessage())}"


def printable(text: str) -> str:
    return from_c(text.encode(errors="backslashreplace"))


def fail(text: str, code: int = 1) -> NoReturn:
    serve.log.error("%s", text)
    sys.exit(code)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="leaky-share", usage=USAGE, description=HELP,
                                     formatter_class=argparse.RawDescriptionHelpFormatter,
                                     allow_abbrev=False)
    parser.add_argument("names", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help="print the status as JSON")
    args = parser.parse_intermixed_args()
    args.verb = args.names.pop(0) if args.names and args.names[0] in VERBS else "serve"
    for name in args.names:
        # The name is not repeated, since it may be a misplaced URL with a password.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,30}", name):
            parser.error("a name is 1 to 31 of A-Za-z0-9_.-; the store goes in LEAKY_STORE")
    if args.json and args.verb != "status":
        parser.error("--json is for status")
    if args.verb in ("resume", "reset") and not args.names:
        parser.error(f"{args.verb} needs a bucket")
    return args


def open_store() -> Store:
    if not (url := os.environ.get("LEAKY_STORE")):
        fail("LEAKY_STORE is not set; set it to the store's URL, such as redis://HOST/0",
             USAGE_ERROR)
    try:
        return Store(url)
    except ValueError as error:
        fail(f"cannot use LEAKY_STORE: {error}", USAGE_ERROR)


def record_of(name: str) -> str:
    """Returns the record of the shared bucket with this name, or else the name itself."""
    info = snapshot(name)
    return (info.extras.shared.decode() if info else "") or name


def show_status(store: Store, records: list[str], as_json: bool) -> None:
    if not records and not as_json:
        fail("no bucket here is shared; name a record to see it")
    found = [status.fetch(store, record) for record in records]
    if as_json:
        print(json.dumps(found))
    else:
        print(*(printable(line) for each in found for line in status.lines(each)), sep="\n")


def operate(store: Store, verb: str, records: list[str]) -> None:
    absent = [record for record in records if not store.call(record, {"call": verb})]
    if absent:
        fail(f"the store has no record {', '.join(absent)}; no agent has called since it "
             "started")


def die_with_thread(failure: threading.ExceptHookArgs) -> None:
    """Ends the process if a thread crashes, so that the agent does not seem to be running."""
    threading.__excepthook__(failure)  # type: ignore[attr-defined]
    os._exit(1)


def run_agents(store: Store, names: list[str]) -> NoReturn:
    directory = Path(os.environ.get("STATE_DIRECTORY") or "/var/lib/leaky-share")
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        fail(f"cannot make {directory}: {error.strerror}; set STATE_DIRECTORY")
    try:
        store.check()
    except StoreError as error:
        fail(str(error))
    threading.excepthook = die_with_thread
    serve.serve(names, store, directory)


def main() -> None:
    # Dying at any point is safe, so a signal needs no cleaning up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    handler = logging.StreamHandler()
    handler.setFormatter(PlainText())
    logging.basicConfig(level=logging.INFO, handlers=[handler])

    args = parse_arguments()
    store = open_store()
    if args.verb == "serve":
        run_agents(store, args.names)

    records = sorted(set(map(record_of, args.names) if args.names else
                         serve.shared_buckets().values()))
    try:
        if args.verb == "status":
            show_status(store, records, args.json)
        else:
            operate(store, args.verb, records)
    except StoreError as error:
        fail(str(error))


if __name__ == "__main__":
    main()
