"""Time skda on one thread: beside its peers, through each interface, and as tables grow."""

import argparse
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

SECTIONS = ("ratios", "interfaces", "scale", "large", "parallel")
THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="sections to run")
    folder = (
        "folder with table.tsv(.gz), samples by taxa, and metadata.tsv with a 0/1 column x and covariates"
    )
    parser.add_argument("--independent", type=Path, metavar="DIR", help=f"{folder}; otherwise simulated")
    parser.add_argument("--repeated", type=Path, metavar="DIR", help="the same, with a column subject")
    parser.add_argument("--tobit-source", type=Path, metavar="FILE", help="the Tobit authors' R likelihood")
    parser.add_argument("--taxa", type=int, default=1000, help="taxa in skda's table")
    parser.add_argument("--repeats", type=int, default=3, help="timed calls of skda behind each median")
    parser.add_argument("--peer-taxa", type=int, help="most taxa for any peer, at least 3; 0 skips the peers")
    parser.add_argument(
        "--growth", type=int, nargs="+", default=[1, 10, 100], help="multiples of the usual size"
    )
    parser.add_argument("--large-taxa", type=int, default=2000, help="common taxa in the large sparse table")
    return parser.parse_args()


def main():
    args = parse_arguments()
    # Libraries read these when they load, and R and the other child processes inherit them.
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in THREAD_VARIABLES}, VECLIB_MAXIMUM_THREADS="1")
    workloads = import_module("timing.workloads").load_workloads(args.independent, args.repeated)

    packages = ", ".join(f"{name} {version(name)}" for name in ("skda", "numpy", "numba"))
    print(f"Python {platform.python_version()}, {packages}; {platform.machine()}, {os.cpu_count()} cores.")
    print("One thread and warm, unless a row says otherwise.\n")
    for name, workload in workloads.items():
        print(f"- {name}: {workload}")
    print(flush=True)
    for section in args.only:
        import_module(f"timing.{section}").report(workloads, args)


if __name__ == "__main__":
    main()
