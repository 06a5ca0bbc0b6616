import asyncio
import gzip
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager

import pytest
from aiohttp import web as http

from engine.tools import web
from engine.tools.tool import ToolError
from tests.support.toolbox import KEY, Toolbox, org_with

PAGES = {
    "/page": (
        "text/html",
        "<meta charset=windows-1252><style>p{}</style><h1>Café</h1><script>go()</script>"
        "<p>See <a href='/x'>max_size</a></p>".encode("cp1252"),
    ),
    "/nested": ("text/html", b"<div>" * 3_000 + b"deep"),
    "/slow": ("text/html", b"<p>" + b"<i>a</i><img>" * 150_000),
    "/data": ("application/json", '{"a": "日本"}'.encode()),
    "/blob": ("application/zip", b"PK\0\0"),
}


@asynccontextmanager
async def serving(tls=None):
    async def answer(request):
        seen.append(request)
        if to := request.query.get("to"):
            return http.Response(status=302, headers={"Location": to})
        if request.path == "/loop":
            return http.Response(status=302, headers={"Location": "/loop"})
        if request.path == "/bomb":
            return http.Response(body=gzip.compress(b"a" * 20_000_000), headers={"Content-Encoding": "gzip"})
        if request.path == "/drip":
            response = http.StreamResponse()
            await response.prepare(request)
            while True:
                await response.write(b".")
                await asyncio.sleep(0.02)
        if request.path not in PAGES:
            return http.Response(status=404, text="Gone away")
        return http.Response(content_type=PAGES[request.path][0], body=PAGES[request.path][1])

    seen = []
    runner = http.ServerRunner(http.Server(answer, handler_cancellation=True))
    await runner.setup()
    await http.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    yield runner.addresses[0][1], seen
    await runner.cleanup()


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Every name leads to the test's own server, so nothing here can reach another host."""
    names, resolve = [], socket.getaddrinfo

    def loopback(host, port, *args, **options):
        names.append(host)
        return resolve("127.0.0.1", port, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback)
    return names


@pytest.fixture
async def site():
    async with serving() as served:
        yield served


@pytest.fixture
async def fetch(tmp_path, site):
    async def call(path, approvals="allow_hosts: [docs.test]", host="docs.test"):
        box = Toolbox(org_with(tmp_path, approvals))
        return await box.call("web_fetch", url=f"http://{host}:{site[0]}{path}")

    return call


def test_which_addresses_are_public():
    private = (
        "127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 192.0.0.100 "
    )
    private += ":: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert not list(filter(web.is_public, private.split()))
    assert all(map(web.is_public, ["93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34"]))


async def test_pages_come_back_as_readable_text(fetch):
    assert (await fetch("/page")).text == "# Café\n\nSee [max_size](/x)"
    assert (await fetch("/nested")).text == "deep"
    assert (await fetch("/?to=/data")).text == '{"a": "日本"}'
    missing = await fetch("/missing")
    assert (missing.ok, missing.text) == (False, "HTTP 404 Not Found\nGone away")
    with pytest.raises(ToolError, match="application/zip"):
        await fetch("/blob")


async def test_size_time_and_redirects_are_bounded(fetch, monkeypatch):
    text = (await fetch("/bomb")).text
    assert text == "a" * web.MOST_BYTES + "\n[Only the first 2,000,000 bytes were fetched.]"
    with pytest.raises(ToolError, match="redirects more than"):
        await fetch("/loop")
    monkeypatch.setattr(web, "MOST_SECONDS", 0.3)
    for path in ("/drip", "/slow"):
        with pytest.raises(ToolError, match=r"more than 0\.3 seconds|Timeout"):
            await fetch(path)


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "inside.test", "2130706433", "[::ffff:127.0.0.1]"]
)
async def test_a_private_address_is_refused_at_first_and_on_a_redirect(fetch, site, host):
    port, seen = site
    with pytest.raises(ToolError, match="private address"):
        await fetch("/data", "network: allow", host)
    assert not seen
    with pytest.raises(ToolError, match="private address"):
        await fetch(f"/?to=http://{host}:{port}/data", "network: allow, allow_hosts: [docs.test]")
    assert len(seen) == 1


async def test_a_redirect_to_another_host_is_reported_unless_that_is_allowed(fetch, site, lookups):
    target = f"http://other.test:{site[0]}/data"
    with pytest.raises(ToolError, match=f"fetch {target}"):
        await fetch(f"/?to={target}")
    assert lookups == [b"docs.test"]
    assert (await fetch(f"/?to={target}", "allow_hosts: [docs.test, other.test]")).ok


async def test_the_name_is_resolved_once_and_checked_against_the_certificate(tmp_path, lookups, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert "
    command += "-subj /CN=docs.test -addext subjectAltName=DNS:docs.test"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    box = Toolbox(org_with(tmp_path, "allow_hosts: [docs.test, other.test]"))
    async with serving(tls) as (port, seen):
        assert (await box.call("web_fetch", url=f"https://docs.test:{port}/data")).ok
        assert (lookups, seen[0].host) == ([b"docs.test"], f"docs.test:{port}")
        with pytest.raises(ToolError, match="CERTIFICATE_VERIFY_FAILED"):
            await box.call("web_fetch", url=f"https://docs.test:{port}/?to=https://other.test:{port}/data")


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        (f"http://a.test/?k={KEY}", "secret"),
        (f"http://a.test/{KEY.replace('-', '%2D')}", "secret"),
        ("file:///notes.txt", "full http"),
        ("a.test/page", "full http"),
        ("http://docs.test@a.test/", "user name"),
        ("http://a.test:99999/", "full http"),
        ("http://a.test/\nx", "not a valid URL"),
    ],
)
async def test_a_url_that_is_refused_is_not_asked_about_or_looked_up(tmp_path, lookups, url, reason):
    box = Toolbox(org_with(tmp_path))
    assert await box.ask("web_fetch", url=url) is None
    with pytest.raises(ToolError, match=reason):
        await box.call("web_fetch", url=url)
    assert not lookups


async def test_each_host_asks_unless_it_is_allowed(tmp_path, lookups):
    box = Toolbox(org_with(tmp_path, "allow_hosts: [Docs.test, 'api.test:8080']"))
    ask = await box.ask("web_fetch", url="https://Bücher.test/a?b=1")
    assert (ask.kind, ask.like) == ("network", "xn--bcher-kva.test")
    for url, asks in {
        "docs.test": False,
        "api.test:8080": False,
        "api.test": True,
        "x.docs.test": True,
    }.items():
        assert bool(await box.ask("web_fetch", url=f"https://{url}/")) == asks
    assert await Toolbox(org_with(tmp_path, "network: allow")).ask("web_fetch", url="http://a.test") is None
    assert not lookups
