# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The working tree, built and staged as `meson install` would put it on a host."""

import functools
import re
import shutil
from pathlib import Path

from . import host
from .kernel import Kernel

BUILD = host.SOURCE / "build-lab"
PROGRAMS = BUILD / "tests/lab/programs"


@functools.cache
def build() -> None:
    """Once in each process."""
    with host.locked(BUILD / "lab.lock"):
        if not (BUILD / "build.ninja").exists():
            host.run("meson", "setup", "--prefix=/usr", "-Dwerror=true", BUILD, host.SOURCE)
        host.run("meson", "compile", "-C", BUILD)


@functools.cache
def staged() -> Path:
    """The folder that stands for a guest's /."""
    build()
    stage = BUILD / "stage"
    with host.locked(BUILD / "lab.lock"):
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        host.run("meson", "install", "-C", BUILD, "--destdir", stage)
    return stage


@functools.cache
def sanitized_daemon() -> list[Path]:
    """rdmatuned under ASan and UBSan, and the compiler's libraries that it needs."""
    folder = host.SOURCE / "build-test"
    if not (folder / "build.ninja").exists():
        host.run("meson", "setup", "-Dwerror=true", "--native-file",
                 host.SOURCE / "tests/sanitized.ini", folder, host.SOURCE)
    host.run("ninja", "-C", folder, "rdmatuned")
    libraries = re.findall(r"lib(?:asan|ubsan|stdc\+\+|gcc_s)\S+ => (\S+)",
                           host.run("ldd", folder / "rdmatuned"))
    return [folder / "rdmatuned", *map(Path, libraries)]


def programs() -> list[Path]:
    build()
    return [file for file in PROGRAMS.glob("lab-*") if file.is_file()]


def kernel_hook(kernel: Kernel) -> Path:
    """rdmatune.ko, built from the installed DKMS source."""
    [source] = staged().glob("usr/src/rdmatune-*")
    return kernel.build(source) / "rdmatune.ko"
