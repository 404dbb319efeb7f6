"""How time grows with taxa, samples and samples per subject."""

from methods import METHODS
from tables import print_table

from .clock import table_seconds
from .workloads import simulate_independent, simulate_repeated

USUAL_TAXA = 100
FEW_TAXA = 100
NOTE = "Nanoseconds per cell of the table, which stay level where growth is linear."


def report(workloads, args):
    series = {
        "More taxa": (workloads["independent"].resize(USUAL_TAXA * k) for k in args.growth),
        "More independent samples, simulated": (
            simulate_independent(150 * k).resize(FEW_TAXA) for k in args.growth
        ),
        "More subjects, simulated": (simulate_repeated(40 * k).resize(FEW_TAXA) for k in args.growth),
        "More samples for each of 20 subjects, simulated": (
            simulate_repeated(20, (visits, visits)).resize(FEW_TAXA)
            for visits in [2, *(20 * k for k in args.growth)]
        ),
    }
    for title, tables in series.items():
        print_table(title, [measure(table, args.repeats) for table in tables], NOTE)


def measure(workload, repeats):
    row = {"Samples": len(workload.counts), "Taxa": workload.n_taxa}
    if workload.subject:
        row["Subjects"] = workload.metadata["subject"].nunique()
    cells = workload.counts.size
    for method, estimator in METHODS.items():
        row[method] = 1e9 * table_seconds(workload, estimator(), repeats if cells < 200_000 else 1) / cells
    return row
