import pytest

from crewlet_tui.console.history.costs import CostsPage
from crewlet_tui.console.history.timeline import TimelinePage
from crewlet_tui.console.office.seat import SeatPage
from crewlet_tui.console.widgets.page import LivePage

BRIEFLY = 0.04


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    """The console rests between repaints to spare the processor. A test would only wait through that."""
    monkeypatch.setattr("crewlet_tui.console.app.REPAINT_SECONDS", BRIEFLY)
    monkeypatch.setattr("crewlet_tui.console.transcript.view.REPAINT_SECONDS", BRIEFLY)
    monkeypatch.setattr("crewlet_tui.console.main.brief._PAUSE_SECONDS", BRIEFLY)
    for page in (LivePage, CostsPage, TimelinePage, SeatPage):
        monkeypatch.setattr(page, "REST_SECONDS", 2 * BRIEFLY)
    monkeypatch.setattr("textual._wait.SLEEP_GRANULARITY", 0.008)  # a pilot sleeps twice this for each key
