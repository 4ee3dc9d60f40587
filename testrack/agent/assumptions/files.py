"""What is assumed of a device's storage, and of pushing and pulling."""

from shlex import quote

from testrack.agent.assumptions.bench import Assumption, Bench, require
from testrack.agent.deploy.cache import Cache
from testrack.agent.deploy.pulling import pull_through_links
from testrack.agent.deploy.transfer import SHARED_FROM_BYTES
from testrack.agent.health.recovery import canary
from testrack.core.storage.blobs import LARGE_BYTES

_FILES = {"a/b/c.spv": b"\0\r\n\xff", 'it\'s a "name", $é': b"odd", "bin/script": b"cat a/b/c.spv it*"}


def _folder(bench: Bench) -> None:
    root = quote(bench.link.root)
    done = bench.link.run(f"rm -rf {root}; mkdir -p {root} && echo written >{root}/file && cat {root}/file")
    require(done.text == "written\n", "a file did not read back")


def _deploy(bench: Bench) -> None:
    done = bench.link.run(f"cd {quote(bench.deploy('deploy', _FILES).folder)} && bin/script")
    require(done.stdout == b"\0\r\n\xffodd", "the pushed script did not print the pushed files")


def _unchanged(bench: Bench) -> None:
    bench.deploy("unchanged", _FILES)
    require(bench.deploy("unchanged", _FILES).bytes_pushed == 0, "they were pushed again")
    cache = Cache(bench.link, "unchanged")
    require(cache.survey(()).boot, "the kernel's id of this boot cannot be read")
    require(cache.workdir in cache.sizes(), "their size cannot be measured")


def _changed(bench: Bench) -> None:
    folder = quote(bench.deploy("changed", {"data": b"good"}).folder)
    spoil = "sleep 0.05; cp -p data old; printf evil >data; touch -r old data; mkdir -p out/x; chmod 0 out"
    bench.link.run(f"cd {folder} && {{ {spoil}; }}")
    bench.deploy("changed", {"data": b"good"})
    require(bench.link.run(f"cd {folder} && ls && cat data").text == "data\ngood", "the changes stayed")


def _large(bench: Bench) -> None:
    model = bytes(range(256)) * (SHARED_FROM_BYTES // 256)
    staged, copy = bench.deploy("large", {"data/model": model}), Cache(bench.link, "copy")
    copy.survey(())
    copy.copy_in(staged.folder)
    pulled = pull_through_links(bench.link, f"{copy.absolute_folder}/data/model", len(model))
    require(b"".join(pulled) == model, "it came back changed")


def _patched(bench: Bench) -> None:
    model = bytes(range(256)) * (LARGE_BYTES // 256)
    bench.deploy("patched", {"model": model})
    pushed = bench.deploy("patched", {"model": model[:-1] + b"!"}).bytes_pushed
    require(pushed < len(model), "it was pushed whole; cp, od, truncate, sha256sum or touch -r failed")


def _outputs(bench: Bench) -> None:
    bench.link.run(f"cd {quote(bench.link.root)} && mkdir -p out && echo >out/old.npy")
    files = bench.test("sh", "-c", "printf new >'out/a b.npy'", pull=("out/*.npy",)).files
    pulled = {name: bench.blobs.read(digest) for name, digest in files.items()}
    require(pulled == {"out/a b.npy": b"new"}, f"it gave {pulled}")


def _canary(bench: Bench) -> None:
    failure = canary(bench.link, bench.report.facts, None, ask_gpu=False)
    require(failure is None, str(failure))


FILES: dict[str, Assumption] = {
    "The shell can write to Testrack's folder": _folder,
    "Files arrive in new folders, and a pushed script runs": _deploy,
    "Unchanged files are recognized": _unchanged,
    "What a test changed or left is noticed": _changed,
    "A large file can be linked, copied and pulled": _large,
    "A change to a large file can be made on the device": _patched,
    "A test's outputs are found and pulled": _outputs,
    "The canary passes": _canary,
}
