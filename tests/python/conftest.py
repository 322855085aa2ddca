"""The tests of the installed package. Those of a library or a GPU that is not there are skipped."""

import os

import pytest
from kinds import KINDS, make_kind

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(params=KINDS)
def kind(request):
    return make_kind(request.param)


def pytest_addoption(parser):
    parser.addoption("--tap", action="store_true", help="print a line for tests/run to count")


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("tap"):
        return
    for outcome in ("passed", "skipped", "failed", "error"):
        for report in terminalreporter.stats.get(outcome, []):
            reason = f" # SKIP {report.longrepr[2]}" if report.skipped else ""
            terminalreporter.write_line(f"{'not ' * report.failed}ok - {report.nodeid}{reason}")
