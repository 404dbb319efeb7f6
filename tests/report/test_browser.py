"""The page in a real browser, where there is one."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest

import skda

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1250,800 --dump-dom"
)
PROBE = """<script>
const hits = document.getElementById("hits"), found = {};
found.overflow = hits.parentElement.scrollWidth - hits.parentElement.clientWidth;
for (const [id, value] of [["variable", "group"], ["direction", "up"], ["text", "CANDIDATUS meth"]]) {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event("input"));
  found[id] = [...hits.querySelectorAll("tbody tr:not(.other)")].filter((row) => row.offsetHeight)
    .map((row) => row.title);
}
document.body.textContent = JSON.stringify(found);
</script>"""


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed.")
def test_the_widest_table_fits_a_laptop_and_its_filters_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr("skda.report._page.draw_figures", lambda *args: [])
    study = skda.datasets.make_case_control_study(n_samples=200, n_taxa=60)
    study.var_names = [f"{['Candidatus_Methanomassiliicoccus', 'x' * 90][k % 2]}_{k}" for k in range(60)]
    study.obs["site"] = np.resize(["north", "north", "south", "south"], 200)
    study.obs["age"] *= 1000
    tester = skda.MultiTaxonTester(variable=["group", "age"], cohort="site", alpha=0.5).fit(study)
    page = tmp_path / "report.html"
    page.write_text(skda.report.to_html(study, tester) + PROBE, encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    line = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    printed = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    found = json.loads(unescape(re.search("<body>(.*)</body>", printed, re.DOTALL)[1]))

    hits = tester.test().query("significant")
    up = set(hits.index[hits["direction"] == "up"])
    assert found["overflow"] == 0
    assert set(found["variable"]) == set(hits.index)
    assert set(found["direction"]) == up
    assert set(found["text"]) == {taxon for taxon in up if taxon.startswith("Cand")} != set()
