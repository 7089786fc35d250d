"""Where things are."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
OUTPUT = SOURCE.parent.parent / "build/lab"

CACHE = Path(os.environ.get("GKUBE_LAB_CACHE", "/var/cache/gkube-lab")).resolve()

# There is one lab on a machine, whichever checkout started it.
STATE = Path("/var/lib/gkube-lab")
STATE_IMAGE = STATE.with_suffix(".img")
LOCK = Path("/run/lock/gkube-lab")
HOME = STATE / "home"
HOSTS = STATE / "hosts"
LOGS = STATE / "logs"
WWW = STATE / "www"
PUBLISHED = STATE / "published"
REGISTRY = STATE / "registry"
RUNC = STATE / "runc"
SSH_KEY = HOME / ".ssh/id_ed25519"
KNOWN_HOSTS = STATE / "known_hosts"
