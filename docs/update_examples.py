"""Run each paper's example, and renew the manual's copies of what it prints and draws.

python docs/update_examples.py
"""

import io
import runpy
import tempfile
from contextlib import chdir, redirect_stdout

import matplotlib
from update_tutorial import DOCS, keep_picture

EXAMPLES = ("zinql", "quasi_likelihood", "joint_tobit")


def main() -> None:
    matplotlib.use("Agg")
    for name in EXAMPLES:
        with redirect_stdout(io.StringIO()) as printed:
            variables = runpy.run_path(str(DOCS.parent / "examples" / f"{name}.py"))
        lines = [line.rstrip() for line in printed.getvalue().splitlines()]
        (DOCS / "output" / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            variables["figure"].savefig(f"{name}.png", dpi=110)
            keep_picture(f"{name}.png")


if __name__ == "__main__":
    main()
