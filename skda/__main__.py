"""``python -m skda`` is the ``skda`` command."""

from skda.cli import app

if __name__ == "__main__":
    app(prog_name="skda")
