"""Time per taxon, beside other tools on the same table."""

from functools import partial

from methods import METHODS
from tables import print_table

from .clock import seconds
from .peers import PeerUnavailable, list_peers
from .workloads import simulate_repeated

NOTE = (
    "Whole calls, without start-up. The independent workload is 150 of the study's samples, and the repeated "
    "one {n_repeated} simulated samples of 40 subjects. skda tests {n_taxa:,} taxa. Slow peers get fewer, "
    "spread over the range of prevalence, so their fixed costs weigh more. A ratio is the peer's time per "
    "taxon over skda's, so skda is slower where it is under 1."
)


def report(study, args):
    workloads = {"independent": study.workload().resample(150), "repeated": simulate_repeated()}
    n_taxa, rows = 30 if args.quick else 1000, []
    for peer in list_peers(args.tobit_source):
        workload, n_given = workloads[peer.workload], min(peer.n_taxa, 5 if args.quick else n_taxa)
        try:
            timing = peer.run(workload.close(n_given) if peer.sums_rows else workload.resize(n_given))
        except PeerUnavailable as reason:
            print(f"Skipped {peer.name} ({peer.workload}): {reason}.\n", flush=True)
            continue
        # Straight after the peer, since a machine's speed drifts.
        call = partial(workload.resize(n_taxa).analyse, METHODS[peer.method]())
        ours, theirs = seconds(call, args.repeats, call) / n_taxa, timing.seconds / n_given
        rows.append(
            {
                "Peer": f"{peer.name} {timing.version}".strip(),
                "Workload": peer.workload,
                "Taxa answered": f"{timing.answered:,} of {n_given:,}",
                "Peer, ms per taxon": 1000 * theirs,
                "skda method": peer.method,
                "skda, ms per taxon": 1000 * ours,
                "Ratio": theirs / ours,
            }
        )
    if rows:
        note = NOTE.format(n_repeated=len(workloads["repeated"].counts), n_taxa=n_taxa)
        print_table("Beside other tools", rows, note)
