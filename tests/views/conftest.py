import browsers
import pytest


@pytest.fixture(scope="session", params=[browsers.chromium, browsers.firefox])
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as page:
        yield page


@pytest.fixture
def show(browser):
    """Opens a page from a file. The test fails on any console message, script error, dialog or request."""
    browser.faults.clear()
    yield browser.open
    assert browser.faults == []
