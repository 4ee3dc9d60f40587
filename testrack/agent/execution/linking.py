"""A dynamic linker names only the first library that it lacks. This finds them all."""

import posixpath
from shlex import join

from testrack.agent.execution.runner import Target
from testrack.core.libraries import libraries_in

_ABSENT = """
set -- {names}
IFS=:
for name; do
  for folder in / $LD_LIBRARY_PATH /system/lib* /vendor/lib* /apex/*/lib* /apex/*/lib*/bionic \\
      /lib* /lib/*-linux-* /usr/lib* /usr/lib/*-linux-* /usr/local/lib*; do
    [ -e "$folder/$name" ] && continue 2
  done
  printf '%s\\n' "$name"
done
"""


def missing_libraries(target: Target, program: str) -> list[str]:
    """Those that neither the suite's files nor the device has. `program` is as it was started."""
    name = posixpath.relpath(posixpath.join(target.folder, program), target.folder)
    others = libraries_in(target.bundle, target.blobs, name, target.bundle.library_folders(name)).others
    return target.link.run(_ABSENT.format(names=join(others))).text.splitlines() if others else []
