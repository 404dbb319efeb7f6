"""Check skda on a study of your own.

Do the hits for a real variable in one half of the samples hold in the other? Do made-up labels give false
discoveries? Are implanted signals found, and with how few subjects?
"""

import argparse
from functools import partial

from checks import artefacts, comparisons, halves, lookalikes, trials, units, unnamed
from checks.null_designs import INDEPENDENT, REPEATED, SIGNALS
from checks.study import load
from methods import METHODS

SECTIONS = {
    "halves": halves.report,
    "null": trials.report_null,
    "comparisons": comparisons.report,
    "signals": trials.report_signals,
    "units": units.report,
    "artefacts": artefacts.report,
    "unnamed": unnamed.report,
    **{name: partial(lookalikes.report, name) for name in lookalikes.INDEPENDENT},
}
UNITS = (4, 5, 6, 8, 12, 16, 20, 30, 40)


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("table", help="a feature table in any format that skda.read takes")
    parser.add_argument("--metadata", help="the samples' metadata")
    parser.add_argument("--only", nargs="+", choices=list(SECTIONS), help="otherwise all that apply")
    parser.add_argument("--variable", help="the column whose hits are checked in halves")
    parser.add_argument(
        "--reference", help="the level that others are compared with; otherwise the commonest"
    )
    parser.add_argument("--splits", type=int, default=10, help="random splits into halves")
    parser.add_argument("--subject", help="column of subject IDs, if subjects were sampled more than once")
    parser.add_argument("--time", help="numeric column that orders visits; otherwise the file's order")
    parser.add_argument("--depth", help="column of read totals, which turns proportions into counts")
    parser.add_argument(
        "--designs", nargs="+", choices=[*INDEPENDENT, *REPEATED], help="otherwise all that fit"
    )
    parser.add_argument(
        "--methods", nargs="+", choices=list(METHODS), default=list(METHODS), help="what to run"
    )
    parser.add_argument(
        "--signals", nargs="+", choices=list(SIGNALS), default=list(SIGNALS), help="kinds to mix"
    )
    parser.add_argument(
        "--between-subjects", action="store_true", help="run null and signals with within_subjects=False"
    )
    parser.add_argument("--defaults-only", action="store_true", help="leave out the published tests")
    parser.add_argument("--replicates", type=int, default=20, help="tables per design")
    parser.add_argument("--taxa", type=int, default=100, help="most taxa per table")
    parser.add_argument("--samples", type=int, default=150, help="most samples in an independent design")
    parser.add_argument("--subjects", type=int, default=40, help="most subjects in a repeated design")
    parser.add_argument("--visits", type=int, default=8, help="most visits per subject")
    parser.add_argument("--units", type=int, nargs="+", default=UNITS, help="subjects in each of two groups")
    parser.add_argument("--fold", type=float, default=8, help="the fold change implanted in those groups")
    parser.add_argument("--seed", type=int, default=0, help="seed of the splits, labels and signals")
    args = parser.parse_args()
    args.designs = args.designs or [*INDEPENDENT, *(REPEATED if args.subject else ())]
    if not args.subject and (args.time or REPEATED.keys() & args.designs):
        parser.error("--time and the designs with repeated measures need --subject")
    if not args.variable and (args.reference or "halves" in (args.only or ())):
        parser.error("--reference and the halves need --variable")
    if min(args.splits, args.replicates) < 1 or min(args.units) < 2 or args.fold <= 1:
        parser.error("--splits and --replicates must be over 0, and --units and --fold over 1")
    args.only = args.only or [name for name in SECTIONS if args.variable or name != "halves"]
    return args


def main():
    args = parse_arguments()
    table, samples = load(args)
    print(f"{len(samples):,} samples of {samples['subject'].nunique():,} subjects; {table.shape[1]:,} taxa.")
    print("Discoveries are at a false discovery rate of 0.05.\n")
    for name in args.only:
        SECTIONS[name](table, samples, args)


if __name__ == "__main__":
    main()
