import os

from testrack.cli.main import _users_home


def test_a_user_with_neither_a_name_nor_a_home_gets_the_root(monkeypatch):
    monkeypatch.setenv("HOME", "")
    monkeypatch.setattr(os, "getuid", lambda: 2**31 - 2)
    assert _users_home() == "/"
