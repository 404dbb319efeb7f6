import os
import subprocess
import sys
from pathlib import Path

import pytest

import skda.report
from skda.cli._output import staged_output

SUBJECT = "--subject subject"
WORDS = f"test table.tsv --metadata samples.csv --variable group {SUBJECT} --output out"


def in_a_process(setup, words="", **environment):
    code = f"import skda.cli, skda.report._page as p; p.draw_figures = lambda *a: []; {setup}; skda.cli.app()"
    line = [sys.executable, "-B", "-c", code, *WORDS.split(), *words.split()]
    return subprocess.run(line, capture_output=True, encoding="cp1252", env=os.environ | environment)


def test_earlier_results_are_replaced_only_on_request(run, written, snapshot):
    run(f"{SUBJECT} --h5ad")
    Path("out/notes.txt").write_text("mine")
    before, refused = snapshot(), run("--variable unknown")
    assert (refused.exit_code, snapshot()) == (1, before)
    assert "--overwrite" in refused.stderr
    assert run(f"{SUBJECT} --reference treated --overwrite").exit_code == 0
    assert set(written()["reference"]) == {"treated"}
    assert set(os.listdir("out")) - {"associations.tsv"} == {"notes.txt", "report.html", "results.tsv"}


def test_an_input_is_never_replaced(command, snapshot):
    Path("table.tsv").rename("results.tsv")
    before = snapshot()
    done = command("test results.tsv --metadata samples.csv --variable group --output . --overwrite")
    assert (done.exit_code, snapshot()) == (1, before)
    assert "is an input" in done.stderr


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(28, "No space left on device", ".skda-x"), "Cannot write to out: No space left on device."),
        (OSError(12, "Cannot allocate memory", ".skda-x"), "Out of memory."),
        (MemoryError(), "Out of memory."),
    ],
)
def test_a_failure_while_writing_leaves_earlier_results(run, snapshot, monkeypatch, error, message):
    def fail(*args):
        raise error

    run(SUBJECT)
    before = snapshot()
    monkeypatch.setattr(skda.report, "to_tsv", fail)
    done = run(f"{SUBJECT} --reference treated --overwrite")
    assert (done.exit_code, snapshot()) == (1, before)
    assert done.stderr.startswith(f"Error: {message}")


@pytest.mark.skipif(sys.platform == "win32", reason="It limits the size of files as POSIX does.")
def test_no_room_for_the_h5ad_is_one_line(run, snapshot):
    run(f"{SUBJECT} --output compiled")
    before = snapshot()
    done = in_a_process(
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))", "--h5ad"
    )
    assert (done.returncode, done.stderr, snapshot()) == (
        1,
        "Error: Cannot write to out: File too large.\n",
        before,
    )


def test_ctrl_c_while_writing_leaves_nothing(snapshot):
    before = snapshot()
    done = in_a_process("import signal; skda.report.to_tsv = lambda *a: signal.raise_signal(signal.SIGINT)")
    assert (done.returncode, done.stderr.splitlines()[-1], snapshot()) == (130, "Interrupted.", before)


def test_ctrl_c_with_a_file_open_leaves_nothing(snapshot):
    before = snapshot()
    done = in_a_process(
        "import pathlib, signal\n"
        "def write(path, *a, **k):\n    with path.open('w'): signal.raise_signal(signal.SIGINT)\n"
        "pathlib.Path.write_text = write"
    )
    assert (done.returncode, done.stderr.splitlines()[-1], snapshot()) == (130, "Interrupted.", before)


@pytest.mark.parametrize("name", ["results.tsv", "report.html", "results.h5ad"])
def test_a_file_that_cannot_be_replaced_leaves_all_earlier_ones(run, snapshot, monkeypatch, name):
    def refusing(source, target, replace=Path.replace):
        if Path("out", name) in (source, target):
            raise PermissionError
        return replace(source, target)

    run(f"{SUBJECT} --h5ad")
    before = snapshot()
    with Path("out", name).open("rb"):  # which is enough on Windows
        if sys.platform != "win32":
            monkeypatch.setattr(Path, "replace", refusing)
        done = run(f"{SUBJECT} --reference treated --overwrite")
    assert (done.exit_code, snapshot()) == (1, before)
    assert f"{name}, so nothing was written. Close it" in done.stderr


def test_a_read_only_result_is_replaced_like_any_other():
    for text in ("earlier", "later"):
        with staged_output(Path("out"), [], True) as stage:
            (stage / "results.tsv").write_text(text)
        Path("out/results.tsv").chmod(0o444)
    assert (os.listdir("out"), Path("out/results.tsv").read_text()) == (["results.tsv"], "later")


def test_files_are_staged_with_the_usual_permissions():
    Path("plain").mkdir()
    with staged_output(Path("out"), [], False) as stage:
        assert stage.stat().st_mode == Path("plain").stat().st_mode


def test_a_run_clears_what_a_killed_one_left_and_nothing_else(run):
    in_a_process("import os; skda.report.to_tsv = lambda *a: os._exit(137)")
    (abandoned,) = Path().glob(".skda-*")
    Path(".skda-settings").mkdir()
    Path(".skda-settings/mine.txt").touch()
    with staged_output(Path("other"), [], False) as running:
        assert run(SUBJECT).exit_code == 0
        assert running.exists()
    assert not abandoned.exists()
    assert Path(".skda-settings/mine.txt").exists()


def test_a_label_that_the_terminal_cannot_show_is_escaped(study, written):
    study.obs["group"] = study.obs["group"].cat.rename_categories(["BMI<30", "BMI≥30"])
    study.obs.rename_axis("sample").to_csv("samples.csv")
    done = in_a_process("pass", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0
    assert r"BMI\u226530" in done.stdout
    assert set(written()["level"]) == {"BMI≥30"}


@pytest.mark.skipif(sys.platform == "win32", reason="It limits the size of files as POSIX does.")
def test_the_disk_may_fill_at_any_point_of_a_large_h5ad():
    code = """
import pathlib, resource, anndata, numpy, pandas
from skda.cli._h5ad import write_h5ad
names = [f"{k:0100}" for k in range(20_000)]
taxa = pandas.DataFrame({"text": names, "more": names[::-1]}, names)
adata = anndata.AnnData(numpy.ones((20, len(names))), var=taxa, uns={"again": taxa})
for size in (12_000_000, 4_000_000, 1_000_000, 10):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    try:
        write_h5ad(adata, pathlib.Path("large.h5ad"))
    except OSError as error:
        print(error.strerror)
"""
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "File too large\n" * 4, "")
