"""Print results as Markdown."""

import math


def print_table(title, rows, note=None):
    """Print dictionaries as the rows of a table whose columns are their keys."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    print(f"## {title}\n")
    if note:
        print(f"{note}\n")
    print("\n".join("| " + " | ".join(map(_format, line)) + " |" for line in lines), end="\n\n", flush=True)


def _format(value):
    if isinstance(value, float):
        if math.isnan(value):
            return "n/a"
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
