# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Every policy that we ship or print loads without a warning, and fits the schema."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from surface import SOURCE, check
from test_schema import fits_schema

SHIPPED = SOURCE / "etc/policy.yaml"


def blocks(path):
    return re.findall(r"^```(\w*)\n(.*?)^```$", path.read_text(), re.M | re.S)


class Examples(unittest.TestCase):
    def assert_good(self, policies):
        self.assertTrue(policies)
        for path, policy in policies:
            with self.subTest(path=path.name, policy=policy):
                result = check(policy)
                self.assertEqual((result.returncode, result.stderr), (0, ""))
                self.assertTrue(fits_schema(policy))

    def test_files(self):
        self.assert_good([(path, path.read_text())
                          for path in [SHIPPED, *SOURCE.glob("etc/examples/*")]])

    def test_blocks_in_the_guides(self):
        self.assert_good([(path, text) for path in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]
                          for language, text in blocks(path) if language == "yaml"])

    def test_blocks_in_the_man_pages(self):
        self.assert_good([(path, text) for path in SOURCE.glob("docs/man/*")
                          for _, text in blocks(path)
                          if "policy" in path.name or re.match(r"\w+:", text)])

    def test_the_shipped_policy_says_only_what_no_policy_would(self):
        shipped = json.loads(check(SHIPPED.read_text(), "-j").stdout)
        self.assertEqual(shipped["rules"][0].pop("mtu"), "auto")
        self.assertEqual(shipped, json.loads(check("", "-j").stdout))

    def test_the_shipped_examples_work_when_uncommented(self):
        policy = re.sub(r"^#(?=\w|  +[-\w]+[ :])", "", SHIPPED.read_text(), flags=re.M)
        self.assertIn("\nmtu_by_adapter:\n  - ", policy)
        self.assert_good([(SHIPPED, policy)])
        self.assertIn("2 rules", check(policy).stdout)

    def test_an_install_keeps_an_edited_policy(self):
        with tempfile.TemporaryDirectory() as root:
            def install():
                subprocess.run([SOURCE / "etc/install-policy", SHIPPED, "/etc/rdmatune"],
                               env=os.environ | {"DESTDIR": root}, check=True)
                return installed.read_text()

            installed = Path(root, "etc/rdmatune/policy.yaml")
            self.assertEqual(install(), SHIPPED.read_text())
            installed.write_text("mode: observe\n")
            self.assertEqual(install(), "mode: observe\n")
