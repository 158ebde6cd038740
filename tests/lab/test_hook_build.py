# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The kernel hook's source: clean under sparse, and never at work in the wrong RDMA stack."""

import shutil

import pytest
from harness import LabError, get_kernel, product


def build(*make_arguments):
    [source] = product.staged().glob("usr/src/rdmatune-*")
    return get_kernel("6.12").build(source, *make_arguments) / "rdmatune.ko"


def install_vendor_modules(root):
    folder = root / "lib/modules" / get_kernel("6.12").release / "updates/dkms"
    folder.mkdir(parents=True)
    (folder / "ib_core.ko").touch()


def install_vendor_headers(root):
    """The kernel's own RDMA headers, with a mark in the module to show that they were used, and
    the symbol versions that another struct ib_qp would give."""
    kernel, folder = get_kernel("6.12"), root / "usr/src/ofa_kernel/default"
    [headers] = kernel.folder.glob("usr/src/*-common/include/rdma")
    shutil.copytree(headers, folder / "include/rdma")
    with (folder / "include/rdma/ib_cm.h").open("a") as header:
        header.write('\n#include <linux/module.h>\nMODULE_INFO(stack, "vendor");\n')
    (folder / "Module.symvers").write_text("".join(
        f"0x12345678\t{symbol}\t{folder}/ib_core\tEXPORT_SYMBOL\t\n"
        for symbol in ("ib_modify_qp", "ib_modify_qp_with_udata")))


def test_sparse_and_the_extra_warnings_find_nothing():
    assert build("C=1", "CF=-Wsparse-error", "W=1", "KCFLAGS=-Werror").exists()


def test_a_vendor_stack_without_headers_is_refused(tmp_path):
    install_vendor_modules(tmp_path)
    with pytest.raises(LabError, match="not the kernel's own .*ib_core.ko.* set OFA_DIR"):
        build(f"STACK_ROOT={tmp_path}")


def test_a_module_for_a_vendor_stack_does_not_load_into_another(lab, tmp_path):
    install_vendor_modules(tmp_path)
    install_vendor_headers(tmp_path)
    module = build(f"STACK_ROOT={tmp_path}")
    assert b"stack=vendor" in module.read_bytes()

    with pytest.raises(LabError, match="insmod: ERROR"):
        lab.a.insert_module(module)
    assert "rdmatune: disagrees about version of symbol ib_modify_qp" in lab.a.run("dmesg").stdout
