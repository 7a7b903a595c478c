"""The page and the report, in headless Chromium with no internet."""

import json

import pytest
from typer.testing import CliRunner

from fluxwatch.cli.main import app
from fluxwatch.errors import InputError
from fluxwatch.recording import RecordingWriter
from mosquitto import wait_until
from service import toy
from service.rig import AGENT
from web.served import HOSTILE

FITS = "return document.documentElement.scrollWidth <= arguments[0]"


def test_a_fault_appears_live_and_a_lost_agent_is_said(agent, browser):
    agent.serve("fan", "pump")
    browser.open(agent.url)
    wait_until(lambda: browser.texts("tbody .badge") == ["Healthy", "Healthy"])
    agent.order("hot")
    wait_until(lambda: browser.texts("tbody .badge") == ["Warning", "Healthy"])
    assert browser.texts("tbody a") == ["pump", "fan"]

    browser.driver.find_element("link text", "pump").click()
    wait_until(lambda: "Check the cooling" in browser.text(".alarm"))
    for kind in ("trend", "image", "waveform"):
        wait_until(lambda kind=kind: browser.texts(f"figure[data-kind={kind}] svg"))
    wait_until(lambda: browser.texts(".alerts a[download]") == ["Waveform", "Baseline"])
    assert browser.errors() == []

    agent.stop()
    wait_until(lambda: "Lost the agent" in browser.text("[role=alert]"))
    assert browser.driver.title.startswith("No connection")
    agent.start("--http", str(agent.port))
    wait_until(lambda: not browser.text("[role=alert]"))
    assert "Live" in browser.text(".top")


def test_on_a_phone_with_a_token_a_hostile_name_stays_text(agent, browser):
    token = agent.environment["FLUXWATCH_HTTP_TOKEN"] = "0123456789abcdef"
    agent.serve(HOSTILE).order("short", HOSTILE)
    browser.open(agent.url.replace("//", f"//me:{token}@"), width=360)
    wait_until(lambda: browser.texts("tbody .badge") == ["Critical"])
    assert browser.driver.execute_script(FITS, 360)

    browser.driver.find_element("css selector", "tbody a").click()
    wait_until(lambda: browser.texts("figure svg"))
    assert browser.texts("h1") == [HOSTILE]
    assert browser.texts("#root img") == []
    assert browser.driver.execute_script(FITS, 360)

    agent.order("unplugged", HOSTILE)
    wait_until(lambda: "The cable is out" in browser.text(".notices"))
    assert "Not assessed now: the cable is out" in browser.text(".fault.critical")
    assert browser.errors() == []


def test_the_report_stands_alone_and_leaves_the_verdict_as_it_is(agent, browser):
    """The toy's evidence holds a numpy scalar, and the file's name tries to open a script."""
    healthy, hot = agent.folder / "healthy.csv", agent.folder / "<!--<script>&amp;.csv"
    baseline, report = agent.folder / "baseline.json", agent.folder / "report.html"
    with RecordingWriter(healthy) as writer:
        writer.write(toy.block("pump", 0, 300))
    with RecordingWriter(hot) as writer:
        for part, currents in enumerate([(0, 0), (1, 0), (0, 0)]):
            writer.write(toy.block("pump", 6000 * part, 6000, currents))

    def run(*words):
        done = agent.execute(AGENT, *words, "--config", agent.config)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("learn", healthy, "--out", baseline)
    diagnose = ("diagnose", hot, "--baseline", baseline, "--json")
    verdict = json.loads(run(*diagnose, "--report", report))
    assert verdict == json.loads(run(*diagnose))
    assert verdict["alerts"][0]["evidence"]["details"] == {"ratio": 1.2}
    assert "overheating raised" in report.read_text()  # for viewers that run no scripts
    assert str(agent.folder) not in report.read_text()

    browser.open(report.as_uri())
    assert browser.texts("h1") == [hot.name]
    assert "Check the cooling" in browser.text(".alarm")
    assert "Cleared at 120." in browser.text(".alarm")
    wait_until(lambda: len(browser.texts("figure .plot-container")) == 6)
    shown = browser.driver.execute_script("return report")
    assert shown["waveform"]["channels"]["i_d"]["values"][-1] == 1
    assert 300 <= len(shown["trends"]["time"]) <= 600
    assert browser.driver.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.errors() == []


@pytest.mark.parametrize(("name", "message"), [("a.csv", ".html"), ("no/a.html", "no folder")])
def test_a_bad_report_path_is_refused_before_the_work(tmp_path, name, message):
    words = ["diagnose", "a.csv", "--baseline", "b.json", "--report", str(tmp_path / name)]
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, words, catch_exceptions=False)
