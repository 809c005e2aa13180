"""Times gfxrun beside native peers and prints the ratios. Exits 1 on a wrong result; a missed goal is only marked."""

import argparse
import sys
from dataclasses import replace

from conformance.machine import add_machine_options, open_machine, positive
from conformance.process import ToolError, note

from bench import nvidia
from bench.card_rows import CARD_ROWS
from bench.figures import HEADER
from bench.rows import ROWS, Setup

KNOWN_ROWS = ROWS | CARD_ROWS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, epilog="`./dev bench nvidia` times the CUDA engine instead."
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all those), {', '.join(CARD_ROWS)}")
    add("--gpu", metavar="SPEC", help="instead of each row's own")
    add("--kernel", action="append", default=[], metavar="NAME", help="of programs/kernels.cl; may be repeated")
    add("--passes", type=positive, default=5, metavar="N", help="the fastest counts (default: 5)")
    add("--rounds", type=positive, default=3, metavar="N", help="turns of the short rows' two sides (default: 3)")
    add_machine_options(parser)
    options = parser.parse_intermixed_args()
    for name in options.rows:
        if name not in KNOWN_ROWS:
            parser.error(f"there is no row {name!r}; choose from {', '.join(KNOWN_ROWS)}")
    return options


def run_rows(options: argparse.Namespace) -> bool:
    machine = open_machine(options)
    print(HEADER)
    good = True
    for name in options.rows or ROWS:
        row = KNOWN_ROWS[name]
        gpu = options.gpu or row.gpu
        print(f"\n{name}, on {gpu}: {row.title}", flush=True)
        try:
            for figure in row.measure(Setup(replace(machine, gpu=gpu), options.passes, options.rounds, options.kernel)):
                print(figure, flush=True)
        except ToolError as error:
            note(f"{name}: {error}")
            good = False
    return good


def main() -> int:
    try:
        if sys.argv[1:2] == ["nvidia"]:
            return nvidia.main(sys.argv[2:])
        return 0 if run_rows(parse_options()) else 1
    except ToolError as error:
        note(f"bench: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
