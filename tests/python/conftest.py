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


@pytest.hookimpl(wrapper=True)
def pytest_report_teststatus(report, config):
    status = yield
    if config.getoption("tap") and (report.when == "call" or not report.passed):
        reason = f" # SKIP {report.longrepr[2]}" if report.skipped else ""
        return status[0], f"\n{'not ' * report.failed}ok - {report.nodeid}{reason}\n", status[2]
    return status
