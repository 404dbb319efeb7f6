"""The page in a real browser, used as a reader would use it, and checked against associations.tsv."""

import re
from base64 import b64decode
from io import BytesIO, StringIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pypdf import PdfReader
from selenium.webdriver import ActionChains
from selenium.webdriver.support.ui import Select, WebDriverWait
from statsmodels.duration.survfunc import SurvfuncRight

import skda
from skda._results.evidence import describe_evidence
from skda.report import to_associations_tsv, to_html
from skda.report._families import read_families

UC = "dysbiosis_UC against @home"
LAPTOP, PHONE = (1300, 900), (360, 700)


class Reader:
    def __init__(self, browser, folder, study, tester, **settings):
        self.browser = browser
        self.path = folder / "report.html"
        self.path.write_text(to_html(study, tester, **settings), encoding="utf-8")
        table = pd.read_csv(StringIO(to_associations_tsv(study, tester)), sep="\t")
        self.associations = table.assign(
            taxon=table["taxon"].str.removeprefix("'").str.replace("_", " "),
            comparison=table["comparison"].str.removeprefix("'"),
        )

    def start(self):
        self.resize(LAPTOP)
        if not self.browser.current_url.startswith(self.path.as_uri()):
            self.browser.get(self.path.as_uri())
            self.wait(lambda: self.all("body.ready"))
        self.find("#clear").click()
        return self

    def resize(self, size):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def wait(self, condition):
        return WebDriverWait(self.browser, 60, poll_frequency=0.05).until(lambda _: condition())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((part) => part.textContent)"
        return self.browser.execute_script(script, selector)

    def select(self, name, text):
        Select(self.find(f"#{name}")).select_by_visible_text(text)

    def search(self, text):
        self.find("#clear").click()
        self.find("#search").send_keys(text)

    def traces(self, figure):
        return self.browser.execute_script(f"return document.querySelector('#{figure} .plot').data")

    def download(self, selector, folder):
        settings = {"behavior": "allow", "downloadPath": str(folder)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", settings)
        self.find(selector).click()
        return self.wait(lambda: [path for path in folder.glob("*.???") if path.stat().st_size])[0]

    def contrast(self, comparison):
        return self.associations[self.associations["comparison"] == comparison].set_index("taxon")


@pytest.fixture(autouse=True)
def no_script_errors(browser):
    yield
    assert browser.get_log("browser") == []


@pytest.fixture(scope="module")
def written(browser, tmp_path_factory, awkward, awkward_tester):
    return Reader(browser, tmp_path_factory.mktemp("report"), awkward, awkward_tester, time="day")


@pytest.fixture
def reader(written):
    return written.start()


def ratio_in(text):
    times, side = re.search(r"([\d.,]+) times (higher|lower)", text).groups()
    return float(times.replace(",", "")) ** (1 if side == "higher" else -1)


def test_choosing_a_row_shows_that_taxons_effect_and_samples(reader, awkward):
    reader.select("test", f"arm: {UC}")
    name = reader.all("#rows td.taxon")[3]
    reader.find("#rows tbody tr:nth-child(4)").click()
    expected = reader.contrast(UC).loc[name]
    assert reader.all("#taxon h3") == [name]
    (verdict,) = reader.all("#verdict")
    assert "in dysbiosis_UC than in @home" in verdict
    assert ratio_in(verdict.split(". ")[-2]) == pytest.approx(np.exp(expected["effect"]), rel=0.05)
    assert float(re.search(r"q = ([^,]+),", verdict)[1]) == pytest.approx(expected["qvalue"], rel=0.05)

    kept = awkward[awkward.obs["age"].notna()]
    shares = kept.to_df()[name.replace(" ", "_")] / kept.X.sum(axis=1)
    points = reader.traces("abundance")[:9:3]
    for trace, (_, group) in zip(points, shares.groupby(kept.obs["arm"], observed=True), strict=True):
        found = np.sort(group[group > 0])
        assert len(trace["y"]) == len(group)
        assert_allclose(10 ** np.array(trace["y"][-len(found) :]), found, rtol=0.03)
    assert reader.all("#trajectories .xtitle") == ["day"]


def test_choosing_a_point_of_the_volcano_shows_its_taxon(reader):
    reader.select("test", f"arm: {UC}")
    highest = reader.contrast(UC)["qvalue"].pipe(lambda q: set(q.index[q == q.min()]))
    reader.find("#rows tbody tr:nth-child(5)").click()
    points = reader.browser.find_elements("css selector", "#volcano .scatterlayer .point")
    top = min(points, key=lambda point: point.rect["y"])
    reader.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", top)
    ActionChains(reader.browser, duration=0).move_to_element(top).pause(0.2).click().perform()
    reader.wait(lambda: reader.all("#taxon h3")[0] in highest)


def test_the_page_words_an_effect_as_the_findings_do(reader):
    first = reader.find("#findings tr:nth-child(2) td.leading div")
    name = first.find_element("css selector", "button")
    name.click()
    assert reader.all("#taxon h3") == [name.text]
    assert first.text.removeprefix(name.text).splitlines()[0] in reader.all("#verdict")[0]


def test_search_finds_a_species_by_its_initial_and_a_comparison_by_its_name(reader):
    for text in ("E. coli", "e.coli", "escherichia COLI"):
        reader.search(text)
        assert set(reader.all("#rows td.taxon")) == {"Escherichia coli"}
    assert set(reader.all("#rows .latin")) == {"Escherichia coli"}
    reader.search("dysbiosis_UC")
    assert set(reader.all("#rows td.test")) == {f"arm: {UC}"}
    assert reader.find("#count").text.startswith(f"{len(reader.contrast(UC))} rows")
    reader.search("UC muciniphila")
    assert reader.all("#rows td.test") == [f"arm: {UC}"]


def test_a_taxon_that_was_not_tested_says_why(reader):
    reader.search("rare one")
    assert set(reader.all("#rows td.effect")) == {"not tested: found in too few samples (under 10%)"}
    reader.search("no such name")
    assert reader.find("#empty").text.startswith("No taxon or comparison")


def test_saved_rows_are_the_filtered_rows_of_associations(reader, tmp_path):
    reader.select("test", f"arm: {UC}")
    reader.select("direction", "higher")
    reader.select("show", "significant")
    path = reader.download("#save", tmp_path)
    saved = pd.read_csv(path, encoding="utf-8-sig")
    expected = reader.contrast(UC).query("significant and direction == 'up'")
    assert path.name == "arm_dysbiosis_UC_against_home.csv"
    assert "'=SUM(A1:A2)" in set(saved["taxon"])
    assert set(saved["reference"]) == {"'@home"}
    taxa = saved["taxon"].str.removeprefix("'").str.replace("_", " ")
    assert sorted(taxa) == sorted(expected.index) == sorted(reader.all("#rows td.taxon"))
    numbers = ["pvalue", "qvalue", "qvalue_all", "effect", "ci_low", "ci_high", "prevalence"]
    assert_allclose(saved[numbers], expected.loc[taxa, numbers], rtol=1e-5)


def test_a_saved_figure_names_the_taxon_the_variable_and_the_reference_as_text(reader, awkward, tmp_path):
    reader.search("script UC")
    reader.wait(lambda: reader.all("#taxon h3") == [awkward.var_names[0]])
    figure = ElementTree.parse(reader.download("#abundance button", tmp_path))
    texts = list(figure.getroot().itertext())
    assert {awkward.var_names[0], f"arm: {UC}", "<i>"} <= set(texts)
    assert not reader.all("b, i")
    expected = reader.contrast(UC).loc[awkward.var_names[0]]
    (effect,) = [text for text in texts if text.startswith("Fold change: ")]
    drawn = [float(number) for number in re.findall(r"[\d.]+\b(?!%)", effect)]
    assert_allclose(drawn, np.exp(expected[["effect", "ci_low", "ci_high"]].astype(float)), rtol=0.05)
    assert any(text.startswith("q = ") for text in texts)


def test_a_saved_volcano_has_names_a_threshold_and_ratios_but_no_ring(reader, tmp_path):
    reader.select("test", f"arm: {UC}")
    assert any(trace.get("marker", {}).get("size") == 17 for trace in reader.traces("volcano"))
    layout = reader.browser.execute_script("return document.querySelector('#volcano .plot').layout")
    assert_allclose(np.exp(layout["xaxis"]["tickvals"]), list(map(float, layout["xaxis"]["ticktext"])))
    saved = reader.download("#volcano button", tmp_path)
    texts = set(ElementTree.parse(saved).getroot().itertext())
    assert {"=SUM(A1:A2)", "q = 0.05", "Fold change in typical abundance, zeros included"} <= texts
    ring = reader.find("#volcano .scatterlayer .trace:last-child .point").get_attribute("d")
    assert ring not in saved.read_text(encoding="utf-8")


def test_the_ordination_is_that_of_the_plots(reader, awkward, awkward_tester):
    reader.find("#findings [data-figure]").click()
    ax = skda.pl.ordination(awkward, tester=awkward_tester, ax=Figure().subplots())
    for trace, drawn in zip(reader.traces("ordination")[:3], ax.collections, strict=True):
        assert_allclose(np.sort([trace["x"], trace["y"]]), np.sort(drawn.get_offsets().T), rtol=1e-5)
    assert reader.browser.switch_to.active_element.get_attribute("id") == "community"


def test_a_figure_is_saved_as_png(reader, tmp_path):
    assert reader.download("#volcano button:last-child", tmp_path).read_bytes().startswith(b"\x89PNG")


def test_back_restores_the_filters_the_rows_and_the_taxon_together(reader):
    def seen():
        controls = [reader.find(f"#{name}").get_attribute("value") for name in ("search", "test", "show")]
        return controls, reader.all("#rows tbody tr"), reader.all("#taxon h3")

    steps = [seen()]
    reader.select("test", f"arm: {UC}")
    steps.append(seen())
    reader.find("#rows tbody tr:nth-child(6)").click()
    steps.append(seen())
    reader.find("#search").send_keys("coli")
    for step in reversed(steps):
        assert seen() != step
        reader.browser.back()
        reader.wait(lambda step=step: seen() == step)

    reader.search("coli")
    reader.wait(lambda: reader.all("#taxon h3") == ["Escherichia coli"])
    before = seen()
    reader.browser.get("about:blank")
    reader.browser.back()
    reader.wait(lambda: reader.all("body.ready") and seen() == before)


def test_paper_has_every_filtered_row_with_headings_and_every_section(reader, awkward):
    reader.select("show", "not significant")
    pages = PdfReader(BytesIO(b64decode(reader.browser.print_page()))).pages
    texts = [" ".join(page.extract_text().split()) for page in pages]
    whole = " ".join(texts)
    assert "Filter: not significant" in whole
    assert awkward.obs_names[3] in whole.partition("What was left out")[2].partition("values (1)")[2]
    assert "Taxa were called significant" in whole
    with_rows = [text for text in texts if text.count("arm: ") > 8]
    assert len(with_rows) > 1
    assert all("Taxon Comparison" in text for text in with_rows)
    expected = reader.contrast(UC).query("not significant and status == 'ok'")
    assert all(name in whole for name in expected.index if len(name) < 14)
    assert len(reader.all("#rows tbody tr")) == 12


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_a_name_and_its_effect_are_seen_together_without_scrolling_sideways(reader, size):
    reader.search("xxxxxx UC")
    reader.resize(size)
    reader.wait(
        lambda: reader.browser.execute_script("return document.documentElement.scrollWidth") <= size[0]
    )
    name, effect = (reader.find(f"#rows td.{part}").rect for part in ("taxon", "effect"))
    assert effect["x"] + effect["width"] <= size[0]
    assert effect["y"] - (name["y"] + name["height"]) < 40
    reader.find("#rows tbody tr").click()
    top = reader.browser.execute_script(
        "return document.querySelector('#taxon h3').getBoundingClientRect().top"
    )
    assert 0 <= top < size[1]


def test_survival_curves_are_kaplan_and_meiers(browser, tmp_path):
    study = skda.datasets.make_case_control_study(n_samples=120, n_taxa=15)
    random = np.random.default_rng(0)
    study.obs["months"] = random.integers(1, 30, 120).astype(float)
    study.obs["died"] = random.integers(0, 2, 120)
    tester = skda.MultiTaxonTester(variable="Surv(months, died)").fit(study)
    taxon = (study.to_df().eq(0).mean() - 0.4).abs().idxmin()
    reader = Reader(browser, tmp_path, study, tester).start()
    reader.search(taxon)
    reader.wait(lambda: reader.all("#taxon h3") == reader.all("#rows td.taxon")[:1])
    without = study.obs[study.to_df()[taxon] == 0]
    expected = SurvfuncRight(without["months"], without["died"])
    curve = reader.traces("abundance")[0]
    at_risk = pd.DataFrame({key: reader.traces("abundance")[-1][key] for key in ("x", "y", "text")})
    for time, _, count in at_risk[at_risk["y"] == 0].to_numpy():
        assert count == (without["months"] >= time).sum()
    assert curve["name"] == f"absent: {without['died'].sum()} events in {len(without)}"
    assert_allclose(pd.Series(curve["y"], curve["x"])[expected.surv_times], expected.surv_prob)
    hazard_ratio = np.exp(tester.test().loc[taxon, "effect"])
    assert ratio_in(reader.all("#verdict")[0].split("Hazard")[-1]) == pytest.approx(hazard_ratio, rel=0.01)


def test_a_meta_analysis_shows_the_chosen_taxon_in_each_cohort(browser, tmp_path):
    study = skda.datasets.make_case_control_study(n_samples=120, n_taxa=15)
    study.obs["site"] = np.resize(["north", "north", "south", "south", "west", "west"], 120)
    study.obs["age"] *= 100  # so that effects are worded per 1,000 units
    tester = skda.MultiTaxonTester(variable="age", cohort="site", correction=None).fit(study)
    reader = Reader(browser, tmp_path, study, tester).start()
    reader.find("#rows tbody tr").click()
    rows = reader.associations[reader.associations["taxon"] == reader.all("#taxon h3")[0]]
    effects = rows.fillna({"cohort": "all"}).set_index("cohort")["effect"]
    pooled, cohorts = reader.traces("cohorts")[2:4]
    drawn = cohorts["x"] + pooled["x"]
    assert_allclose(drawn, 1000 * effects[["north", "south", "west", "all"]], rtol=1e-6)
    assert "per 1,000 units of age" in reader.all("#verdict")[0]
    saved = pd.read_csv(reader.download("#save", tmp_path), encoding="utf-8-sig")
    assert saved["effect"][0] == pytest.approx(effects["all"], rel=1e-5)
    assert "qvalue" not in saved
    assert len(reader.traces("abundance")[0]["x"]) == 120
    text = reader.find("body").text
    assert "Meta-analysis" in text
    assert not re.search(r"q-value|q =|corrected together|false discovery", text)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [(skda.OmnibusTester(), "odds of finding it"), (skda.JointMixtureTobit(), "odds of the outcome")],
)
def test_an_odds_ratio_says_what_it_is_the_odds_of(browser, tmp_path, estimator, words):
    study = skda.datasets.make_case_control_study(n_taxa=15)
    tester = skda.MultiTaxonTester(estimator, variable="group").fit(study)
    effects = tester.test()["presence_effect"].dropna()
    taxon = effects.abs().idxmin()
    reader = Reader(browser, tmp_path, study, tester).start()
    reader.search(taxon)
    reader.wait(lambda: reader.all("#taxon h3") == [taxon.replace("_", " ")])
    (fact,) = [text for text in reader.all("#taxon dd") if text.startswith(words)]
    assert ratio_in(fact) == pytest.approx(np.exp(effects[taxon]), rel=0.05)


def test_hits_lead_with_the_evidence_that_made_them(browser, tmp_path):
    study = skda.datasets.make_case_control_study(n_samples=200, n_taxa=15)
    treated = (study.obs["group"] == "treated").to_numpy()
    random = np.random.default_rng(0)
    study.X[:, 0] = (random.random(200) < np.where(treated, 0.4, 0.95)) * random.integers(1, 50, 200) ** 2
    study.X[treated, 0] *= 10
    tester = skda.MultiTaxonTester(variable="group").fit(study)
    (family,) = read_families(tester.results_)
    expected = describe_evidence(family, 0).first
    reader = Reader(browser, tmp_path, study, tester).start()
    reader.search(study.var_names[0])
    found, odds, abundance = reader.find("#rows td.effect").text.splitlines()
    assert found.startswith(f"found in {(study.X[treated, 0] > 0).mean():.0%} against")
    assert f"{found.removesuffix(' (mixed)')}, {odds}" == expected
    assert ratio_in(abundance) == pytest.approx(np.exp(tester.test()["effect"].iloc[0]), rel=0.05)


def test_a_meta_analysis_tells_bounds_and_hits_that_rest_on_one_cohort(browser, tmp_path):
    study = skda.datasets.make_case_control_study(n_samples=240, n_taxa=15)
    study.obs["site"] = np.repeat(["north", "south", "west"], 80)
    study.var_names = ["Lacking", "Local", *study.var_names[2:]]
    treated = (study.obs["group"] == "treated").to_numpy()
    counts = np.random.default_rng(0).integers(50, 500, 240)
    study.X[:, 0] = counts * (treated | (np.arange(240) > 225))
    study.X[:, 1] = counts * np.where(treated, 20, 1) * (np.arange(240) < 80)
    tester = skda.MultiTaxonTester(variable="group", cohort="site").fit(study)
    reader = Reader(browser, tmp_path, study, tester).start()
    reader.search("Lacking")
    reader.wait(lambda: reader.all("#taxon h3") == ["Lacking"])
    assert "absent from the control samples in 2 of 3 cohorts" in reader.all("#verdict")[0]
    assert reader.traces("cohorts")[3]["marker"]["symbol"] == [*["triangle-right-open"] * 2, "square"]

    reader.search("")
    reader.resize(PHONE)
    reader.select("show", "significant, resting on one cohort")
    fragile = tester.test().query("significant and worst_leave_one_out_pvalue > 0.05").index
    assert "Local" in fragile
    assert set(reader.all("#rows td.taxon")) == set(fragile.str.replace("_", " "))
    assert "rests on one cohort" in reader.find("#rows tbody tr").text
    reader.select("show", "significant, not resting on one cohort")
    assert {"Lacking", "Local"} & set(reader.all("#rows td.taxon")) == {"Lacking"}


@pytest.mark.filterwarnings("ignore::skda.DesignWarning")
def test_each_of_a_few_subjects_has_a_panel_with_its_exposure_shaded(browser, tmp_path):
    study = skda.datasets.make_case_control_study(n_samples=120, n_taxa=15)
    day = np.tile(np.arange(40), 3)
    start = np.repeat([10, 15, 20], 40)
    exposed = np.where((day >= start) & (day < start + 8), "yes", "no")
    study.obs = pd.DataFrame(
        {"who": np.repeat(list("DEF"), 40), "day": day, "drug": exposed}, study.obs_names
    )
    tester = skda.MultiTaxonTester(variable="drug", subject="who", time="day").fit(study)
    reader = Reader(browser, tmp_path, study, tester).start()
    reader.find("#rows tbody tr").click()
    shapes = browser.execute_script("return document.querySelector('#trajectories .plot').layout.shapes")
    assert sorted((shape["x0"], shape["x1"]) for shape in shapes) == [(9.5, 17.5), (14.5, 22.5), (19.5, 27.5)]
    assert len({shape["yref"] for shape in shapes}) == 3
    assert [trace["x"] for trace in reader.traces("trajectories")[:3]] == [list(range(40))] * 3


def test_a_shrunk_hazard_ratio_says_so(browser, tmp_path):
    study = skda.datasets.make_case_control_study(n_samples=100, n_taxa=15)
    random = np.random.default_rng(0)
    study.obs["months"] = random.uniform(1, 30, 100)
    study.obs["died"] = (np.arange(100) >= 30) * 1
    study.X[:, 0] = (np.arange(100) < 30) * random.integers(50, 500, 100)
    tester = skda.MultiTaxonTester(variable="Surv(months, died)").fit(study)
    assert tester.test()["effect_status"].iloc[0] == "shrunk"
    reader = Reader(browser, tmp_path, study, tester).start()
    assert "(shrunk)" in reader.all("#findings .leading div")[0]
    assert "(shrunk)" in reader.all("#rows td.effect")[0]
    assert "Report its direction" in reader.all("#verdict")[0]
    assert "shrunk towards 1" in reader.all("#forest .legendtext")
