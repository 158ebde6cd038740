# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What soft-RoCE cannot show of the two hooks."""

import pytest
from harness import CM, PRELOAD, Client, Daemon, eventually
from harness.infiniband import SUBNET_LAB, Subnet


@pytest.mark.lab(**SUBNET_LAB)
def test_lids_xrc_and_the_address_in_a_request(lab):
    def by_lid(prefix, device, kind):
        qp = lab.a.run(f"{prefix} lab-lid {device} {kind} {far.lid}").json()
        return qp["timeout"], qp["retry_cnt"], qp["mtu"]

    def accepted(prefix, port):
        """The accepting end's retry count, by IPv4 and by IPv6."""
        server = far.serve(prefix, port=port)
        return [server.qp_for(Client(lab.a, CM, peer, messages=0, port=port)).retry_cnt
                for peer in (far.address, far.address6)]

    near, far = Subnet(lab.a, nodes=2).nodes
    Daemon(lab.a, f"""
        rules:
          - {{name: local, match: {{device: {near.device}}}, ack_timeout: 20, mtu: 1024}}
          - {{name: v4, match: {{peers: {near.address}}}, retry_count: 4}}
          - {{name: v6, match: {{peers: "{near.address6}"}}, retry_count: 5}}""")
    assert by_lid("", near.device, "xrc") == (14, 7, 4096) and accepted("", 7000) == [6, 6]

    for port, prefix in (7001, PRELOAD), (7002, ""):
        if not prefix:
            lab.a.load_hook()
            eventually(lambda: by_lid("", near.device, "rc")[0] == 20)
        assert [by_lid(prefix, near.device, kind) for kind in ("rc", "xrc")] == [(20, 7, 4096)] * 2
        assert by_lid(prefix, far.device, "rc") == (14, 7, 4096)
        assert accepted(prefix, port) == [4, 5]
