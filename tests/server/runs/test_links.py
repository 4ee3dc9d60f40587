import pytest

from testrack.core.storage.bundle import Bundle, File
from testrack.server.runs.planning.links import real_files

LIBRARY, MODEL = (File(sha256=digit * 64, size=1) for digit in "01")
TREE = Bundle(
    files={"lib/a.so.1": LIBRARY, "store/model": MODEL},
    links={
        "lib/a.so": "a.so.1",
        "data": "store",
        "app/data": "../data",
        "odd/absolute": "/store",
        "odd/outside": "../../store",
        "odd/loop": "loop",
        "odd/itself": ".",
    },
)


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("lib", {"lib/a.so.1": LIBRARY, "lib/a.so": LIBRARY}),
        ("data/model", {"data/model": MODEL}),
        ("app", {"app/data/model": MODEL}),
        ("odd", {}),
    ],
)
def test_links_become_the_files_of_the_tree_that_they_lead_to(path, files):
    assert real_files(TREE, [path]) == files
