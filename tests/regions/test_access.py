import pytest

from sitekin.ui import access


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
def test_read_only_is_the_default_beyond_loopback(monkeypatch, address, chosen, is_read_only):
    monkeypatch.setenv("SITEKIN_READ_ONLY", chosen)
    monkeypatch.setattr(access.st, "get_option", {"server.address": address}.get)
    assert access.is_read_only() == is_read_only
