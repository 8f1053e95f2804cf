import compileall
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from xlsshare import cli

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `xlsshare ARGUMENT...` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        done = Run(cli.run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert done.status == status, done
        return done

    return run


@pytest.fixture(autouse=True)
def _own_cache_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


def pytest_configure():
    # Many tests start a new Python. Under PYTHONDONTWRITEBYTECODE, each would compile the package.
    compileall.compile_dir(Path(cli.__file__).parents[1], quiet=1)
    # A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
