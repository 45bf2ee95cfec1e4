import shutil

import pytest

from sitekin import AtlasError
from sitekin.app.server import access
from sitekin.app.server.library import Library

DIRECT = {"Host": "localhost:8501", "Origin": "http://localhost:8501"}


@pytest.fixture(autouse=True)
def options(monkeypatch):
    options = {"server.address": "127.0.0.1", "server.port": 8501}
    monkeypatch.setattr(access.st, "get_option", options.get)
    monkeypatch.delenv("SITEKIN_READ_ONLY", raising=False)
    return options


@pytest.mark.parametrize(
    ("address", "chosen", "is_read_only"),
    [
        ("127.0.0.1", "", False),
        ("0.0.0.0", "", True),
        (None, "", True),
        ("0.0.0.0", "0", False),
        ("localhost", "1", True),
    ],
)
def test_read_only_is_the_default_beyond_loopback(
    monkeypatch, options, address, chosen, is_read_only
):
    monkeypatch.setenv("SITEKIN_READ_ONLY", chosen)
    options["server.address"] = address
    assert access.is_read_only(DIRECT) == is_read_only


@pytest.mark.parametrize(
    "sent",
    [
        {"X-Forwarded-For": "127.0.0.1"},
        {"x-forwarded-proto": "https"},
        {"Forwarded": "for=192.0.2.1"},
        {"X-Real-IP": "192.0.2.1"},
        {"CF-Connecting-IP": "192.0.2.1"},
        {"Via": "1.1 proxy"},
        {"Host": "atlas.example.org"},
        {"Host": "localhost.example.org:8501"},
        {"Host": "localhost:8080"},
        {"Host": "localhost:port"},
        {"Origin": "https://atlas.example.org"},
        {"Referer": "http://localhost:8080/regions"},
    ],
)
def test_a_visitor_through_a_proxy_may_write_only_if_that_is_asked(monkeypatch, sent):
    assert access.is_read_only(DIRECT | sent)
    monkeypatch.setenv("SITEKIN_READ_ONLY", "0")
    assert not access.is_read_only(DIRECT | sent)
    assert not access.is_private(DIRECT | sent)


@pytest.mark.parametrize("host", ["localhost:8501", "127.0.0.1:8501", "[::1]:8501"])
def test_a_browser_on_this_computer_may_write(host):
    assert access.is_owner({"Host": host, "Origin": f"http://{host}", "User-Agent": "Firefox"})


def test_visitors_get_only_the_named_atlases(atlas, patchy, tmp_path):
    twin = shutil.copytree(atlas.path, tmp_path / "a" / "twins")
    other = shutil.copytree(atlas.path, tmp_path / "b" / "twins")
    library = Library("twins", str(twin), str(other))
    assert {"patchy", "sample:langtang"} < set(library.for_visitor(DIRECT).titles())
    shown = library.for_visitor({"Host": "atlas.example.org"})
    assert list(shown.titles()) == ["twins", "folder:twins", "folder:twins-2"]
    for reach in (shown.open, shown.key_of):
        for name in ("patchy", "sample:langtang", "langtang", str(patchy.path)):
            with pytest.raises(AtlasError, match="not here"):
                reach(name)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("The atlas /home/jo/atlases/li is damaged: a/b.npy", "The atlas li is damaged: a/b.npy"),
        ("/home/Jo Smith/a.tif does not exist. See /srv/b/c.", "a.tif does not exist. See c."),
        ('File "/opt/lib/site.py", line 3', 'File "site.py", line 3'),
        (r"No such file: C:\Users\Jo Smith\a.tif", "No such file: a.tif"),
        *(
            (same, same)
            for same in ["Biel / Bienne, 6 km/km²", "https://example.org/a/b", "</b>a/"]
        ),
    ],
)
def test_only_the_owner_sees_paths(text, shown):
    assert access.redact_paths(text, {"Host": "atlas.example.org"}) == shown
    assert access.redact_paths(text, DIRECT) == text
