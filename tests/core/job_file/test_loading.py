import pytest

from testrack.core.errors import InputError
from testrack.core.job_file.documents import validated
from testrack.core.job_file.job import GitRemote, YamlMapping
from testrack.core.job_file.loading import load_job, parse_job
from testrack.core.job_file.nodes import YamlParser
from testrack.core.job_file.values import Duration

SMOKE = "name: smoke\nsuites:\n  api:\n    gtest: bin/api_test\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
ALIAS_TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(600))


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/api_test").touch()

    def load(text):
        path = tmp_path / "job.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_job(path.relative_to(tmp_path))

    return load


def test_the_source_is_relative_to_the_job_file(load, tmp_path):
    assert load(SMOKE).root == tmp_path
    assert load(SMOKE.replace("bin/", "") + "source: bin").root == tmp_path / "bin"


def test_a_git_source_has_no_root_and_no_file_checks(load, tmp_path):
    loaded = load(SMOKE + "    files: absent\nsource: {git: repo, ref: 0123456}")
    assert (loaded.root, loaded.job.source) == (None, GitRemote(git=str(tmp_path / "repo"), ref="0123456"))


def test_scalars_stay_as_typed(load):
    text = "    args: [--n, 010, 1e3, no, 1:30]\n    env: {A: 1, ON: ON}\n    devices: {vulkan: 1.10}"
    suite = load(SMOKE + text).job.suites["api"]
    assert suite.args == ("--n", "010", "1e3", "no", "1:30")
    assert (suite.env, suite.devices.vulkan) == ({"A": "1", "ON": "ON"}, "1.10")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", " \r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n{text}---\n",
        lambda text: text.replace("suites", "SUITES ").replace("each: gpu", "' Each': ' GPU '"),
        lambda text: text.replace("bin/api_test", "./bin//api_test") + "    files:\nbuilds:\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, saved):
    clean = SMOKE + "    each: gpu\n"
    assert load(saved(clean)) == load(clean)


def test_anchors_and_merge_keys_share_definitions(load):
    text = SMOKE.replace("api:", "api: &api") + "    retries: 5\n  other: {retries: 0, <<: *api}"
    other = load(text).job.suites["other"]
    assert (other.program, other.retries) == ("bin/api_test", 0)


@pytest.mark.parametrize(
    ("text", "line", "complaint"),
    [
        (SMOKE + "    timout: 1s", 5, 'suites.api.timout: unknown key "timout"; did you mean "timeout"?'),
        (SMOKE + "    gtest: b", 5, 'duplicate key "gtest", first on line 4'),
        (SMOKE + "    GTest: b", 5, 'duplicate key "GTest"'),
        (SMOKE + "    Retries: two", 5, 'suites.api.Retries: must be a whole number, not "two"'),
        (SMOKE + "    retries: -1", 5, 'must be greater than or equal to 0, not "-1"'),
        (SMOKE + "    each: drivers", 5, 'did you mean "driver"?'),
        (SMOKE + "    devices: [a]", 5, "must be a mapping"),
        (SMOKE + "    args:\n    - a\n    - {model}", 7, "args[1]: must be text (in quotes"),
        (SMOKE + "    env: {A: }", 5, "not an empty value"),
        (SMOKE + "    build: linx\nbuilds: {linux: {command: make}}", 5, 'did you mean "linux"?'),
        (SMOKE + "    files:\n    - bin\n    - bni/x", 7, 'did you mean "bin"?'),
        (SMOKE + "    files: bin/*.spv", 5, "matches nothing"),
        (SMOKE + "builds: {b: {command: [make -j4]}}", 5, "is not split at spaces"),
        (SMOKE + "builds: {b: {command: make, tools: {../cc: gcc}}}", 5, "write the program's name here"),
        (SMOKE + "    files: [../x]", 5, "outside the source"),
        (SMOKE + "    files: " + "x" * 300, 5, "cannot be read"),
        (SMOKE + "    filter: *Api", 5, "put text in quotes"),
        (SMOKE + "    filter: *", 5, "put text in quotes"),
        (SMOKE + "    args: !!python/name:os.system", 5, "is not supported"),
        (SMOKE + "\tretries: 1", 5, "indent with spaces"),
        (SMOKE.replace(": ", ":\N{NO-BREAK SPACE}", 1), 2, "no-break space"),
        (SMOKE + "---\n" + SMOKE, 6, "a second YAML document"),
        (SMOKE + "source: absent", 5, "is not a folder"),
        (SMOKE + "source:\n  git: url\n  rev: main", 7, 'did you mean "ref"?'),
        (SMOKE + "builds: {b: {shaders: {sources: glsl, out: o}}}", 5, '"glsl" does not exist'),
        (SMOKE + "expectations:\n- test: a", 6, 'the key "reason" is missing'),
        (SMOKE + "expectations:\n- {test: a, reason: b, expires: 01/02/2030}", 6, "like 2030-01-31"),
        (SMOKE.replace("bin/api_test", "bin"), 4, "is not a file"),
        (SMOKE.encode() + b"# caf\xe9 au lait\n", 5, "save the file as UTF-8"),
        ("# nothing\n", 1, "the file is empty; give at least name and suites"),
        ("- a\n", 1, "a job file is a mapping"),
        ("a: &a [*a]", 1, "no finished anchor"),
        (BOMB, 6, "once aliases are expanded"),
        (ALIAS_TOWER, 33, "levels deep"),
        ("- " * 100_000, 1, "levels deep"),
        (SMOKE + "#" * (1 << 20), 1, "over the size limit"),
    ],
    ids=lambda value: ascii(value)[-24:],
)
def test_an_error_gives_file_line_and_remedy(load, text, line, complaint):
    with pytest.raises(InputError) as raised:
        load(text)
    assert str(raised.value).startswith(f"job.yaml:{line}: ")
    assert complaint in str(raised.value)


def test_a_missing_job_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: No such file"):
        load_job(tmp_path / "absent.yaml")


def test_only_a_build_of_the_suite_excuses_a_missing_file(load):
    text = "builds: {b: {command: make, outputs: out/bin}}\n" + SMOKE + "    files: [out, out/bin/tool]\n"
    assert load(text + "    build: b").job.suites["api"].files == ("out", "out/bin/tool")
    with pytest.raises(InputError, match='"out" does not exist'):
        load(text)
    with pytest.raises(InputError, match='"out/binary" does not exist'):
        load(text + "    build: b\n    shaders: out/binary")


@pytest.mark.parametrize("named", ["bin/link", "bin/link/file", "bin"])
def test_a_link_may_not_leave_the_source(load, tmp_path, named):
    (tmp_path / "bin/inside").symlink_to("api_test")
    assert load(SMOKE + "    files: bin").root == tmp_path
    (tmp_path / "bin/link").symlink_to(tmp_path.parent)
    with pytest.raises(InputError, match=r"job\.yaml:5: .* outside the source by a symbolic link"):
        load(SMOKE + f"    files: {named}")


def parse(files):
    def read(name):
        if name not in files:
            raise FileNotFoundError("no such file")
        return files[name].encode()

    return parse_job("ci/job.yaml", read)


def test_later_and_own_keys_win_and_mappings_merge():
    job = parse(
        {
            "ci/job.yaml": "include: [a.yaml, ../b.yaml]\nSuites: {api: {Args: own, ENV: {proxy: own}}}",
            "ci/a.yaml": SMOKE + "    args: [a, a]\n    retries: 3\n    env: {PROXY: a, X: a}",
            "b.yaml": "include: ci/a.yaml\nname: later\nsuites: {api: {env: {X: b}}}",
        }
    )
    api = job.suites["api"]
    assert (job.name, api.args, api.retries) == ("later", ("own",), 3)
    assert api.env == {"PROXY": "a", "X": "b", "proxy": "own"}


def test_expectations_are_entries_or_files_of_them():
    job = parse(
        {
            "ci/job.yaml": SMOKE + "expectations: [known/a.yaml, {test: c, reason: r}, none.yaml]",
            "ci/known/a.yaml": "- {test: a, reason: r}\n- {test: b, reason: r}",
            "ci/none.yaml": "# all fixed",
        }
    )
    assert [entry.test for entry in job.expectations] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("own", "other", "complaint"),
    [
        ("include: a.yaml", "suites:\n  api:\n    repeat: x", r"^ci/a\.yaml:3: suites\.api\.repeat"),
        ("expectations: a.yaml", "\n- {test: a}", r"^ci/a\.yaml:2: "),
        ("include: a.yaml", "include: ./job.yaml", r"^ci/a\.yaml:1: files include each other"),
        ("include: b.yaml", "", r'^ci/job\.yaml:5: cannot read "b\.yaml"'),
        ("include: ../../a.yaml", "", "outside the repository"),
        (f"include: [{'a.yaml,' * 100}]", "", "more than 100 files"),
    ],
    ids=lambda value: value[:24],
)
def test_an_error_names_the_file_that_holds_it(own, other, complaint):
    with pytest.raises(InputError, match=complaint):
        parse({"ci/job.yaml": SMOKE + own, "ci/a.yaml": other})


def test_any_model_can_be_read(tmp_path):
    class Settings(YamlMapping):
        lease: Duration = 30

    path = tmp_path / "farm.yaml"
    path.write_text("")
    assert validated(YamlParser().parse(str(path), path.read_bytes()), Settings).lease == 30
    path.write_text("\nlease: soon")
    with pytest.raises(InputError, match=r'farm\.yaml:2: lease: "soon" is not a duration'):
        validated(YamlParser().parse(str(path), path.read_bytes()), Settings)
