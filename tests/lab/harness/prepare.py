# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Fills the cache and builds the tree, so that no test waits for it. `./run` calls this."""

from concurrent.futures import ThreadPoolExecutor

from . import product
from .kernel import FLAVOURS, get_kernel
from .root import get_root


def main() -> None:
    with ThreadPoolExecutor() as pool:
        work = {f"Linux {series}": pool.submit(get_kernel, series) for series in FLAVOURS}
        files = {"The guests' root disk": pool.submit(get_root),
                 "rdmatune": pool.submit(product.staged)}
        for name, kernel in work.items():
            print(f"{name}: {kernel.result().release}")
        for name, file in files.items():
            print(f"{name}: {file.result()}")


if __name__ == "__main__":
    main()
