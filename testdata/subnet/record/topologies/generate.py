#!/usr/bin/env python3
"""Write the ibsim topology files next to this script. All GUIDs are made up."""
from pathlib import Path

SWITCH_GUID = 0x0002C90300A00000
HOST_GUID = 0x0002C90300B00000


def write(name: str, switches: list[str], hosts: list[str],
          links: list[tuple[str, int, str, int]]) -> None:
    peers: dict[str, dict[int, tuple[str, int]]] = {node: {} for node in switches + hosts}
    for a, a_port, b, b_port in links:
        peers[a][a_port] = (b, b_port)
        peers[b][b_port] = (a, a_port)
    lines = ["# Written by generate.py", ""]
    for nodes, key, base, header in (
        (switches, "switchguid", SWITCH_GUID, 'Switch 36 "{0}" # "{0}"'),
        (hosts, "caguid", HOST_GUID, 'Ca 1 "{0}" # "{0} HCA-1"'),
    ):
        for number, node in enumerate(nodes, 1):
            lines += [f"{key}={base + 0x10 * number:#018x}", header.format(node)]
            lines += [f'[{p}] "{n}"[{q}]' for p, (n, q) in sorted(peers[node].items())]
            lines.append("")
    Path(__file__).with_name(name).write_text("\n".join(lines) + "\n")


def small() -> None:
    hosts = {"leaf1": ["node01", "mgmt01", "node03"], "leaf2": ["node02", "mgmt02", "node04"]}
    links = []
    for i, (leaf, names) in enumerate(hosts.items()):
        links += [(leaf, port, host, 1) for port, host in enumerate(names, 1)]
        links += [(leaf, 19 + k, f"spine{1 + k // 2}", 1 + 2 * i + k % 2) for k in range(4)]
    write("small.net", ["leaf1", "leaf2", "spine1", "spine2"],
          sorted(sum(hosts.values(), [])), links)


def fat_tree() -> None:
    leaves = [f"leaf{i}" for i in range(1, 9)]
    spines = [f"spine{i}" for i in range(1, 7)]
    hosts = ["mgmt01"] + [f"node{i:02}" for i in range(1, 144)]
    links = [(leaves[i // 18], 1 + i % 18, host, 1) for i, host in enumerate(hosts)]
    for i, leaf in enumerate(leaves):
        links += [(leaf, 19 + k, spines[k // 3], 1 + 3 * i + k % 3) for k in range(18)]
    write("fat-tree.net", leaves + spines, hosts, links)


def ring() -> None:
    switches = [f"ring{i}" for i in range(1, 6)]
    hosts = ["mgmt01", "node01", "node02", "node03", "node04"]
    links = [(switch, 1, host, 1) for switch, host in zip(switches, hosts)]
    links += [(switch, 10, switches[(i + 1) % 5], 11) for i, switch in enumerate(switches)]
    write("ring.net", switches, hosts, links)


if __name__ == "__main__":
    small()
    fat_tree()
    ring()
