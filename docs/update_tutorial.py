"""Run examples/tutorial.py, and renew the manual's copies of what it prints and draws.

    python docs/update_tutorial.py

What the script's cells print replaces the ``text`` blocks of tutorial.md, in order. The pictures go to
docs/images. The one of the report needs Chromium.
"""

import io
import os
import re
import subprocess
import tempfile
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import skda

DOCS = Path(__file__).resolve().parent
SCRIPT = DOCS.parent / "examples" / "tutorial.py"
PAGE = DOCS / "tutorial.md"
PICTURES = ("banner.png", "report.png", "hits.png", "figure.png")
TEXT_BLOCK = re.compile(r"(?<=```text\n).*?(?=\n```)", re.DOTALL)
LINE_WIDTH = 104
PICTURE_WIDTH = 1400


def run_cells(names: dict) -> list[str]:
    """What each cell printed, if it did. The script's variables are left in `names`."""
    outputs = []
    for cell in re.split(r"(?m)^(?=# %%)", SCRIPT.read_text(encoding="utf-8")):
        with redirect_stdout(io.StringIO()) as printed:
            exec(cell, names)
        if lines := printed.getvalue().rstrip().splitlines():
            outputs.append("\n".join(textwrap.fill(line, LINE_WIDTH) for line in lines))
    return outputs


def draw_banner(study, tester, taxon: str) -> None:
    """The README's picture, which is low enough to leave the commands on the first screen."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(14, 3), layout="constrained")
    skda.pl.volcano(tester, ax=left)
    skda.pl.trajectories(study, taxon, time="day", subject="subject", by="group", tester=tester, ax=right)
    figure.savefig("banner.png", dpi=100)


def photograph_report() -> None:
    command = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--hide-scrollbars",
        "--run-all-compositor-stages-before-draw",
        "--window-size=1300,1350",
        "--virtual-time-budget=10000",
        f"--user-data-dir={Path('profile').resolve()}",
        "--screenshot=report.png",
    ]
    if os.geteuid() == 0:  # Chromium does not start as root with its sandbox
        command.append("--no-sandbox")
    subprocess.run(
        [*command, Path("results/report.html").resolve().as_uri()], check=True, capture_output=True
    )


def keep_picture(name: str) -> None:
    """With a palette, a picture takes a third of the space in the repository."""
    picture = Image.open(name).convert("RGB")
    picture.thumbnail((PICTURE_WIDTH, PICTURE_WIDTH))
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(DOCS / "images" / name, optimize=True)


def main() -> None:
    names: dict = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        outputs = run_cells(names)
        draw_banner(names["study"], names["tester"], names["taxa"][0])
        photograph_report()
        for name in PICTURES:
            keep_picture(name)
    page = PAGE.read_text(encoding="utf-8")
    if len(TEXT_BLOCK.findall(page)) != len(outputs):
        raise SystemExit(f"{PAGE.name} needs a text block for each of the {len(outputs)} cells that print.")
    PAGE.write_text(TEXT_BLOCK.sub(lambda _: outputs.pop(0), page), encoding="utf-8")


if __name__ == "__main__":
    main()
