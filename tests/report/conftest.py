import os
import shutil

import numpy as np
import pandas as pd
import pytest

import skda

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="session")
def awkward():
    """A study whose names a page or a spreadsheet could misread. Its first two taxa are higher in one arm."""
    adata = skda.datasets.make_case_control_study(n_samples=90, n_taxa=30)
    adata = adata[:, np.argsort(-adata.to_df().gt(0).mean().to_numpy(), kind="stable")].copy()
    names = [
        "<b>$x^$</b> & 菌 </script>",
        "=SUM(A1:A2)",
        "Escherichia_coli",
        "Akkermansia_muciniphila",
        "x" * 90,
    ]
    adata.var_names = [*names, *adata.var_names[len(names) : -1], "Rare_one"]
    adata.obs_names = [f"secret-sample-{k}" for k in range(90)]
    levels = ["@home", "dysbiosis_UC", "<i>"]
    adata.obs["arm"] = pd.Categorical(np.resize(levels, 90), levels)
    adata.obs["mouse_id"] = [f"secret-mouse-{k % 45}" for k in range(90)]
    adata.obs["day"] = np.repeat([0, 7], 45)
    adata.X[:, :2] //= np.where(adata.obs["arm"] == "dysbiosis_UC", 1, 20)[:, None]
    adata.X[:, -1] = np.arange(90) == 5
    adata.obs.loc[adata.obs_names[3], "age"] = np.nan
    return adata


@pytest.fixture(scope="session")
def awkward_tester(awkward):
    tester = skda.MultiTaxonTester(variable="arm", covariates=["age"], subject="mouse_id")
    with pytest.warns(skda.DesignWarning, match="Dropped 1"):
        return tester.fit(awkward)


def start_chromium():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    chromedriver = shutil.which("chromedriver")
    if not (chromium and chromedriver):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Chromium and ChromeDriver are not installed.")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS.split():
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(chromedriver))


def start_firefox():
    geckodriver = shutil.which("geckodriver")
    if not (shutil.which("firefox") and geckodriver):
        pytest.skip("Firefox and geckodriver are not installed.")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(geckodriver))


@pytest.fixture(scope="module")
def browser():
    with start_chromium() as driver:
        yield driver


@pytest.fixture(scope="module", params=[start_chromium, start_firefox], ids=["chromium", "firefox"])
def each_browser(request):
    with request.param() as driver:
        yield driver
