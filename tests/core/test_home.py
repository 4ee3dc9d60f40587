from testrack.core.home import plainly_named


def test_builds_get_a_stand_in_for_a_home_whose_path_would_break_their_tools(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert plainly_named(tmp_path / "my homé") == tmp_path / "my homé"
    stand_ins = {plainly_named(tmp_path / name) for name in ("a:b", "a,b", "a,b")}
    assert [each.is_dir() and each.name.isalnum() for each in stand_ins] == [True, True]
