"""Time per taxon, beside other tools on the same table."""

from methods import METHODS
from tables import print_table

from .clock import table_seconds
from .peers import PeerUnavailable, list_peers

# (peer, workload): skda's method and the ratio it aims for. Other peers are set against the omnibus test.
TARGETS = {
    ("ZINQL", "repeated"): ("ZINQ-L", 1_000),
    ("fql", "independent"): ("FQL", 1_000),
    ("Joint mTobit", "independent"): ("Tobit", 10_000),
    ("MaAsLin 3", "independent"): ("Omnibus", 50),
    ("MaAsLin 3", "repeated"): ("Omnibus", 300),
}
NOTE = (
    "Whole calls, without start-up. Slow peers get a subset of taxa, spread over the range of prevalence. "
    "A ratio is the peer's time per taxon over skda's, so skda is slower where it is under 1."
)


def milliseconds(workload, method, args):
    return 1000 * table_seconds(workload.resize(args.taxa), METHODS[method](), args.repeats) / args.taxa


def report(workloads, args):
    rows = [
        {
            "Method": method,
            "Workload": name,
            "ms per taxon": milliseconds(workload, method, args),
            "Answered": f"{workload.analyse(estimator())['pvalue'].notna().mean():.0%}",
        }
        for name, workload in workloads.items()
        for method, estimator in METHODS.items()
    ]
    print_table(f"skda on {args.taxa:,} taxa", rows)
    if args.peer_taxa != 0 and (rows := list(peer_rows(workloads, args))):
        print_table("Beside the peers", rows, NOTE)


def peer_rows(workloads, args):
    for (peer, name), (run, n_taxa, whole_samples) in list_peers(args.tobit_source).items():
        n_taxa = min(n_taxa, args.peer_taxa or n_taxa)
        workload = workloads[name]
        try:
            release, elapsed, answered = run(
                workload.close(n_taxa) if whole_samples else workload.resize(n_taxa)
            )
        except PeerUnavailable as reason:
            print(f"Skipped {peer} ({name}): {reason}.\n", flush=True)
            continue
        method, target = TARGETS.get((peer, name), ("Omnibus", ""))
        per_taxon = 1000 * elapsed / n_taxa
        ours = milliseconds(workload, method, args)  # straight after the peer, since a machine's speed drifts
        yield {
            "Peer": peer,
            "Version": release,
            "Workload": name,
            "Taxa answered": f"{answered} of {n_taxa}",
            "Peer, ms per taxon": per_taxon,
            "skda method": method,
            "skda, ms per taxon": ours,
            "Ratio": per_taxon / ours,
            "Target": target,
        }
