# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The kernel hook's source: clean under sparse, and never at work in the wrong RDMA stack."""

import shutil

import pytest
from harness import LabError, get_kernel, host, product
from harness.guest import ADD_RXE
from harness.kernel import get_headers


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


@pytest.mark.parametrize("series, machine", [
    ("5.10", "X86-64"), ("newest", "X86-64"),
    pytest.param("arm64", "AArch64", marks=pytest.mark.long)])
def test_it_builds_with_the_kernels_own_compiler(series, machine):
    [source] = product.staged().glob("usr/src/rdmatune-*")
    module = get_headers(series).build(source, "KCFLAGS=-Werror") / "rdmatune.ko"
    assert machine in host.run("readelf", "-h", module)


@pytest.mark.long
def test_without_symbol_versions_a_vendor_stack_needs_a_srcversion():
    headers = get_headers("newest")
    vendor = headers.folder / "vendor"
    (vendor / "include/rdma").mkdir(parents=True, exist_ok=True)
    (vendor / "Module.symvers").touch()
    [header] = headers.folder.glob("usr/src/*-common/include/rdma/ib_cm.h")
    shutil.copy(header, vendor / "include/rdma")
    [source] = product.staged().glob("usr/src/rdmatune-*")
    with pytest.raises(LabError, match="ib_core has no srcversion"):
        headers.build(source, f"OFA_DIR={vendor}")
    module = headers.build(source, f"OFA_DIR={vendor}", "vendor_srcversion=C0FFEE") / "rdmatune.ko"
    assert b"C0FFEE" in module.read_bytes()


@pytest.mark.long
@pytest.mark.lab(kernel="newest")
def test_without_symbol_versions_a_foreign_ib_core_is_refused(lab, tmp_path):
    """The foreign one is Debian's, less its signature and the mark of the kernel's own tree."""
    guest, foreign = lab.a, tmp_path / "ib_core.ko"
    assert "modversions" not in guest.run("modinfo -F vermagic ib_core").stdout
    host.run("objcopy", guest.kernel.module_files("ib_core")[-1], foreign)
    foreign.write_bytes(foreign.read_bytes().replace(b"intree=Y", b"vendor=Y"))
    guest.load_hook()

    unload = """for round in 1 2 3 4 5; do
                    rmmod $(ls /sys/module/ib_core/holders) ib_core 2>/dev/null || true
                done; [ ! -d /sys/module/ib_core ]"""
    guest.run(f"rdma link delete rxe0; {unload}")
    guest.defer(f"{unload}; modprobe -a rdma_ucm ib_umad rdma_rxe; {ADD_RXE}")
    guest.insert_module(foreign)
    with pytest.raises(LabError, match="insmod: ERROR"):
        guest.insert_module(product.kernel_hook(guest.kernel))
    assert "ib_core is not the one that this module was built for" in guest.run("dmesg").stdout


def test_a_vendor_stack_without_headers_is_refused(tmp_path):
    install_vendor_modules(tmp_path)
    with pytest.raises(LabError, match="not the kernel's own .*ib_core.ko.* set OFA_DIR"):
        build(f"STACK_ROOT={tmp_path}")


@pytest.mark.long
def test_a_module_for_a_vendor_stack_does_not_load_into_another(lab, tmp_path):
    install_vendor_modules(tmp_path)
    install_vendor_headers(tmp_path)
    module = build(f"STACK_ROOT={tmp_path}")
    assert b"stack=vendor" in module.read_bytes()

    with pytest.raises(LabError, match="insmod: ERROR"):
        lab.a.insert_module(module)
    assert "rdmatune: disagrees about version of symbol ib_modify_qp" in lab.a.run("dmesg").stdout
