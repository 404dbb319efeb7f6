"""Time skda as users meet it, by wall clock and as ratios within one run. Use a quiet machine."""

import argparse
import os
import platform
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

SECTIONS = (
    "command",
    "samples",
    "variables",
    "cohorts",
    "scans",
    "community",
    "features",
    "tools",
    "large",
    "fits",
    "files",
)
ON_REQUEST = ("cold",)
THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS + ON_REQUEST, default=SECTIONS, help="by default, all but cold")
    add("--study", type=Path, metavar="DIR", help="has table.tsv(.gz), samples by taxa, and metadata.tsv")
    add("--variable", metavar="NAME", help="the tested column; by default, the metadata's first")
    add("--covariates", nargs="+", metavar="NAME", help="by default, the first two other columns")
    add("--tobit-source", type=Path, metavar="FILE", help="the Tobit authors' R likelihood")
    add("--repeats", type=int, default=3, help="calls behind each median of quick calls; by default, 3")
    add("--quick", action="store_true", help="tiny inputs, to see that everything runs")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not args.study and (args.variable or args.covariates):
        parser.error("--variable and --covariates need --study")
    if args.quick:
        args.repeats = 1
    return args


def main():
    args = parse_arguments()
    # Commands get the caller's environment. Libraries in this process read the limits when they load.
    args.environment = dict(os.environ)
    os.environ.update({f"{name}_NUM_THREADS": "1" for name in THREAD_VARIABLES}, VECLIB_MAXIMUM_THREADS="1")
    study = import_module("timing.study").load_study(args.study, args.variable, args.covariates)
    import_module("timing.processes").run_skda("compile", environment=args.environment)

    packages = ", ".join(f"{name} {version(name)}" for name in ("skda", "numpy", "numba", "scipy"))
    print(f"Python {platform.python_version()}, {packages}; {platform.machine()}, {os.cpu_count()} cores.")
    print("Commands may use all cores. Calls in Python have one thread, unless a row says otherwise.")
    print(f"The study: {study}.\n", flush=True)
    for section in args.only:
        start = time.perf_counter()
        import_module(f"timing.{section}").report(study, args)
        print(f"<!-- {section}: {time.perf_counter() - start:.0f} s -->\n", flush=True)


if __name__ == "__main__":
    main()
