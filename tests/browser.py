"""A real browser on the service's pages, for the tests."""

import os
import shutil
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 844}
PATIENCE_MS = 30_000  # which only a failing test waits for
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    if (path := shutil.which("chromium")) is None:
        give_up = pytest.fail if os.environ.get("LIVESVM_REQUIRE_DATA") else pytest.skip
        give_up("no chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_QUIET) as browser:
        yield browser


@contextmanager
def watched_page(browser, origin):
    """It fails on an uncaught error, a breach of the security policy, a cookie, or a request to another origin."""
    faults = []

    def on_request(request):
        if not request.url.startswith((f"{origin}/", "data:")):
            faults.append(request.url)

    with browser.new_context(base_url=origin, viewport=DESKTOP) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", on_request)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
        assert (faults, context.cookies()) == ([], [])


@contextmanager
def other_site(html):
    """A second server on loopback, which gives the same page at every address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://localhost:{server.server_port}"
        finally:
            server.shutdown()


def traces(page):
    """What the chart has drawn, by name."""
    drawn = page.evaluate("document.getElementById('chart').data")
    return {trace["name"]: trace for trace in drawn}


def point_at(page, trace_name, at):
    """Moves the mouse onto one of the chart's marks."""
    page.locator("#chart").scroll_into_view_if_needed()
    marks = page.locator("#chart .scatterlayer .trace").nth(list(traces(page)).index(trace_name)).locator(".point")
    box = marks.nth(at).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#chart .hovertext")).to_be_visible()


def tile(place, caption):
    return place.locator(f".tiles div:has(dt:text-is('{caption}')) dd")


def figure(locator):
    return float(locator.inner_text().replace("−", "-").replace(",", "").removesuffix("%"))


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
