import os
import time

import pytest

from testrack.core.wire.cache import BlobCache

DAY_S = 24 * 3600


@pytest.mark.parametrize(("limit_bytes", "left"), [(4, "abcd"), (3, "acd"), (1, "ad")])
def test_a_workers_cache_loses_what_it_used_longest_ago_but_nothing_in_use(tmp_path, limit_bytes, left):
    cache = BlobCache(tmp_path, connection=None)
    digests = {name: cache.put([name.encode()]) for name in "abcd"}
    for days, name in enumerate("cba", start=1):
        os.utime(cache.path(digests[name]), (time.time() - days * DAY_S,) * 2)
    cache.fetch([digests["a"]])
    cache.trim(limit_bytes, spare_s=3600)
    assert {path.read_text() for path in tmp_path.iterdir()} == set(left)
