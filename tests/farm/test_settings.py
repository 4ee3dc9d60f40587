import os

import pytest

from testrack.cli.settings import load_settings
from testrack.core.errors import InputError
from testrack.farm.settings import OVERRIDES
from tests.end_to_end.desk import REPOSITORY


@pytest.fixture
def load(tmp_path, monkeypatch):
    for variable in OVERRIDES:
        monkeypatch.delenv(variable, raising=False)

    def loading(text, **environment):
        for variable, value in environment.items():
            monkeypatch.setenv(variable, value)
        (tmp_path / "farm.yaml").write_text(text)
        return load_settings(tmp_path / "farm.yaml")

    return loading


def test_the_defaults_are_the_safe_ones_and_the_example_states_them(load):
    default, example = load(""), load((REPOSITORY / "configs/farm.yaml").read_text())
    assert default.server.listen == ("127.0.0.1", 8750)
    assert default.builder.sandbox and not default.agent.allow_pytest
    assert (example.server, example.builder) == (default.server, default.builder)


def test_a_file_as_people_type_it(load):
    settings = load("\ufeffServer:\r\n  Listen: ' [::1]:80 '\r\nagent:\r\n  virtual: SwiftShader=2\r\n")
    assert (settings.server.listen, settings.agent.virtual) == (("::1", 80), {"swiftshader": 2})


def test_secrets_in_the_environment_win_and_leave_it(load):
    settings = load(
        "Token: old\nredis: redis://:kept@host\n", TESTRACK_TOKEN=" hunter2\n", TESTRACK_REDIS_URL=""
    )
    assert (settings.token, settings.redis) == ("hunter2", "redis://:kept@host")
    assert "TESTRACK_TOKEN" not in os.environ
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("redis: redis://host:6379", "farm.yaml:1: redis: Redis needs a password"),
        ("redis: redis://me@127.0.0.1", "Redis needs a password"),
        ("redis: redis://:hunter2/x@host", "%-encoded"),
        ("redis:redis://:hunter2@host", "must be a mapping"),
        ("token:trk_hunter2", "must be a mapping"),
        ("token: hunter2 é", "is not a token"),
        ("url: http://me:hunter2@host", "write it like http://HOST"),
        ("url: http://host:port", "write it like http://HOST"),
        ("server: {listen: 8750}", "give HOST:PORT"),
        ("server:\n  leese: 1s", 'farm.yaml:2: .* did you mean "lease"'),
        ("agent: {virtual: {swiftshader: 0}}", "agent.virtual: .* count of 1 or more"),
        ("agent: {attached: false}", "would have no devices"),
    ],
)
def test_a_bad_setting_is_explained_without_its_secret(load, text, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


def test_a_bad_override_is_blamed_on_its_variable(load):
    with pytest.raises(InputError, match=r"^TESTRACK_REDIS_URL: redis: Redis needs a password"):
        load("", TESTRACK_REDIS_URL="redis://host")
