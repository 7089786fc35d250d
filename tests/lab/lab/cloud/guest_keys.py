"""The host keys in a Compute Engine guest's attributes, which its first boot publishes twice."""

import tempfile
import time
from pathlib import Path

from ..util import run

# In seconds.
FIRST_KEYS = 0.5
AGENT_AT_THE_LATEST = 60
FOR_EACH_KEY = 1


def _public_half(key: Path) -> tuple[str, str]:
    kind, blob = key.with_suffix(".pub").read_text().split()[:2]
    return kind, blob


def _unused_key(kind: str) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        run("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", Path(folder) / "key")
        return _public_half(Path(folder) / "key")


class GuestKeys:
    """First cloud-init's, which sshd never has. The agent's replace them one by one, sshd's own last."""

    def __init__(self, host_key: Path) -> None:
        self.first = [_unused_key("ecdsa"), _unused_key("ed25519")]
        self.final = [_unused_key("ecdsa"), _public_half(host_key)]
        self.booted = time.monotonic()
        self.agent_starts = self.booted + AGENT_AT_THE_LATEST

    def notice_ssh(self) -> None:
        """The agent waits for this, so that a client gets the first keys however slow it is."""
        self.agent_starts = min(self.agent_starts, time.monotonic())

    def published(self) -> dict[str, str]:
        now = time.monotonic()
        if now < self.booted + FIRST_KEYS:
            return {}
        replaced = max(0, int((now - self.agent_starts) / FOR_EACH_KEY))
        return dict(self.first + self.final[:replaced])
