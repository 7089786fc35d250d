"""The running lab's own file system.

Kubelets evict pods when less than 15% of their disk is free. On the machine's disk that would
depend on what else the machine keeps, so the lab gets an empty one, as large as the free space.
"""

import os
import shutil

from .paths import STATE, STATE_IMAGE
from .util import LabError, remove, run

GIB = 1 << 30
LEAST_GIB = 12


def create() -> None:
    STATE.mkdir()
    free = shutil.disk_usage(STATE).free
    if free < LEAST_GIB * GIB:
        raise LabError(f"the lab needs {LEAST_GIB} GiB free in {STATE.parent}, which has {free // GIB}")
    STATE_IMAGE.touch(0o600)
    os.truncate(STATE_IMAGE, free)
    # Nothing on it outlives the machine's next boot, so it needs no journal and no flushing.
    run("mke2fs", "-q", "-t", "ext4", "-m", "0", "-O", "^has_journal", STATE_IMAGE)
    run("mount", "-o", "loop,nobarrier,noatime,noinit_itable", STATE_IMAGE, STATE)


def destroy() -> None:
    if STATE.is_mount():
        # Files that are deleted first are not written out by the unmounting.
        run("find", STATE, "-xdev", "-mindepth", "1", "-delete")
        run("umount", "--lazy", STATE)
    remove(STATE)
    STATE_IMAGE.unlink(missing_ok=True)
