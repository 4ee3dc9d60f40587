"""Keeps a farm's build steps away from the builder's secrets and from one another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_ISOLATION = (
    *("--unshare-all", "--share-net", "--die-with-parent", "--new-session"),
    *("--cap-drop", "ALL"),  # Under root, a step could otherwise unmount what hides a secret.
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--tmpfs", "/tmp", "--tmpfs", "/run"),  # Sockets live there, and a read-only socket still connects.
    *("--ro-bind-try", "/run/systemd/resolve", "/run/systemd/resolve"),
)
_GIT_CREDENTIALS = (".ssh", ".netrc", ".git-credentials", ".gitconfig", ".config/git", ".config/gh")


@dataclass(frozen=True)
class Sandbox:
    bwrap: Path
    hidden: Sequence[Path]
    """Files and folders that steps must not read. The executor adds its home and its blobs."""
    repositories: Sequence[Path] = ()
    """The folders of this host that may be checked out."""

    def admits(self, repository: Path) -> bool:
        """git runs outside the sandbox, so it must not meet a secret, or a repository that a step made."""
        real = repository.resolve()
        is_offered = any(real.is_relative_to(path) for path in self.repositories)
        is_hidden = any(real.is_relative_to(path.resolve()) for path in self.hidden)
        return is_offered and not is_hidden

    def shows(self, real: Path) -> bool:
        """Whether a step could read this file too. Testrack itself is outside the sandbox."""
        unseen = (*self._secrets(), *map(Path, ("/tmp", "/run", "/proc", "/dev")))
        return not any(real.is_relative_to(path.resolve()) for path in unseen)

    def _secrets(self) -> tuple[Path, ...]:
        return (*self.hidden, *(Path.home() / name for name in _GIT_CREDENTIALS))

    def wrap(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, writable: Path | None
    ) -> list[str]:
        """`env` goes in as arguments, because LD_PRELOAD in bwrap's own environment would act outside."""
        present = sorted({path.resolve() for path in self._secrets() if path.exists()})
        outermost = [path for path in present if not any(parent in present for parent in path.parents)]
        words: list[str | Path] = [self.bwrap, *_ISOLATION]
        for path in outermost:
            words += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", "/dev/null", path]
        if writable:
            words += ["--bind", writable, writable]
        for path in filter(Path.is_dir, outermost):
            words += ["--remount-ro", path]
        for name, value in {**env, "HOME": str(writable or "/tmp"), "TMPDIR": "/tmp"}.items():
            words += ["--setenv", name, value]
        return [*map(str, words), "--chdir", str(cwd), "--", *argv]
