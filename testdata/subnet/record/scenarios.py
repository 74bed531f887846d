"""What happens to the fabric in each recording."""
from time import sleep
from typing import Any, Callable, Sequence

from fabric import TOPOLOGIES, Fabric, Record

Scenario = Callable[[Fabric], Record]
FAST_POLLING = ["sminfo_polling_timeout 1000"]  # OpenSM's default is 10000 ms
SCENARIOS: dict[str, Scenario] = {}


def scenario(name: str) -> Callable[[Scenario], Scenario]:
    return lambda function: SCENARIOS.setdefault(name, function)


def bring_up(f: Fabric, options: str = "", config: Sequence[str] = (), pin_lids: bool = True,
             **fabric: Any) -> None:
    f.start(**fabric)
    f.start_sm("mgmt01", options, config, pin_lids)
    f.wait_log("mgmt01")


def fail_and_restore(f: Fabric, target: str, what_happened: str, diagnosis: str,
                     **fabric: Any) -> Record:
    bring_up(f, "-s 2", **fabric)
    f.snapshot("before")
    for action, label in (("Unlink", "down"), ("ReLink", "relinked")):
        sleep(2)
        f.console(f"{action} {target}")
        sleep(3)
        f.snapshot(label)
    return f.finish(what_happened, diagnosis)


@scenario("01-bringup")
def bringup(f: Fabric) -> Record:
    bring_up(f)
    f.snapshot("after")
    return f.finish(
        "OpenSM on mgmt01 configured a cold fabric of two leaves, two spines and six hosts.",
        "The subnet came up healthy with 4 switches and 6 hosts under the SM at LID 1.",
        also_with_local=True)


@scenario("02-link-failure")
def link_failure(f: Fabric) -> Record:
    bring_up(f, "-s 2")
    f.snapshot("before")
    sleep(3)
    f.console('Unlink "leaf1"[19]')
    f.wait_log("mgmt01", count=2)
    sleep(3)
    f.snapshot("link-down")
    f.console('ReLink "leaf1"[19]')
    f.wait_log("mgmt01", count=3)
    sleep(3)
    f.snapshot("relinked")
    return f.finish(
        "The link from leaf1 port 19 to spine1 port 1 was removed, then restored, with the SM "
        "running.",
        "The link between leaf1 (LID 10) port 19 and spine1 (LID 2) port 1 went down, "
        "the SM rerouted around it, and it later came back.")


@scenario("03-lmc2")
def lmc2(f: Fabric) -> Record:
    bring_up(f, "--lmc 2", pin_lids=False)
    f.snapshot("after")
    return f.finish(
        "OpenSM configured the cold small fabric with LMC 2 and chose the LIDs itself.",
        "The subnet is healthy; each host owns four consecutive LIDs (LMC 2) and each switch one.")


@scenario("04a-duplicate-lid-repaired")
def duplicate_repaired(f: Fabric) -> Record:
    bring_up(f, "-s 8")
    f.snapshot("before")
    f.console('Baselid "node04"[1] 7')
    f.snapshot("duplicate")
    f.wait_log("mgmt01", count=2)
    f.snapshot("repaired")
    return f.finish(
        "node04 was forced from LID 9 to node02's LID 7; the next periodic sweep found it.",
        "node02 and node04 both held LID 7 until the SM gave node04 LID 9 again.")


@scenario("04b-duplicate-lid-persists")
def duplicate_persists(f: Fabric) -> Record:
    bring_up(f, "-s 0")
    f.snapshot("before")
    f.console('Baselid "node04"[1] 7')
    sleep(1)
    for command in ("ibnetdiscover", "smpquery -D portinfo 0,1,19,3,1 1",
                    "smpquery -D portinfo 0,1,19,3,3 1", "smpquery nodedesc 7",
                    "smpquery nodedesc 9"):
        f.tool("mgmt01", command)
    f.snapshot("duplicate")
    return f.finish(
        "With sweeps off, node04 was forced from LID 9 to node02's LID 7; ibnetdiscover and "
        "smpquery saw it.",
        "node02 and node04 both hold LID 7, and nothing has corrected it.")


@scenario("04c-invalid-lid")
def invalid_lid(f: Fabric) -> Record:
    bring_up(f, "-s 8")
    f.snapshot("before")
    f.console('Baselid "node04"[1] 49153')
    f.snapshot("invalid")
    f.wait_log("mgmt01", count=2)
    f.snapshot("repaired")
    return f.finish(
        "node04 was forced from LID 9 to 0xC001; the next periodic sweep found it.",
        "node04 held LID 0xC001, which is in the multicast range, until the SM gave it LID 9 "
        "again.")


@scenario("05a-sm-failover")
def sm_failover(f: Fabric) -> Record:
    bring_up(f, "-s 1 -p 10", FAST_POLLING, taps=("mgmt01", "mgmt02"))
    f.start_sm("mgmt02", "-s 1 -p 5", FAST_POLLING)
    f.wait_log("mgmt02", "Entering STANDBY state")
    sleep(6)
    f.snapshot("before")
    f.stop_sm("mgmt01")
    f.wait_log("mgmt02")
    sleep(4)
    f.snapshot("after")
    return f.finish(
        "The master on mgmt01 (priority 10) was ended while the standby on mgmt02 (priority 5) "
        "polled it.",
        "The master SM at LID 1 stopped answering SMInfo polls and the standby at LID 4 took over.")


@scenario("05b-sm-stops")
def sm_stops(f: Fabric) -> Record:
    bring_up(f, "-s 1")
    f.snapshot("before")
    for _ in range(3):
        f.tool("mgmt01", "perfquery 10 19")
        sleep(2)
    f.stop_sm("mgmt01")
    for _ in range(8):
        f.tool("mgmt01", "perfquery 10 19")
        sleep(2)
    f.snapshot("after")
    return f.finish(
        "The only SM, sweeping every second, was ended; perfquery on the same host kept running.",
        "The SM at LID 1 stopped sweeping and none took over, while the fabric still forwards.")


@scenario("05c-link-failure-without-sm")
def link_failure_without_sm(f: Fabric) -> Record:
    bring_up(f, "-s 1", taps=("mgmt01", "node01"))
    f.snapshot("before")
    probes = ("sminfo", "saquery --src-to-dst 6:7", "perfquery 7 1")
    for command in probes:
        f.tool("node01", command)
    sleep(3)
    f.stop_sm("mgmt01")
    sleep(2)
    f.console('Unlink "leaf1"[19]')
    sleep(3)
    for command in probes + ("ibnetdiscover", "ibroute 10"):
        f.tool("node01", command)
    f.snapshot("after")
    return f.finish(
        "The only SM was ended, then leaf1 port 19 was unlinked; node01 ran diagnostics before "
        "and after.",
        "No SM answers, so leaf1 (LID 10) still forwards to port 19 although that link is down.")


@scenario("05d-sm-handover")
def sm_handover(f: Fabric) -> Record:
    # Lower the master rather than raise the standby: a standby that outranks the
    # master sends trap 144, and ibsim drops the TrapRepress that answers it.
    bring_up(f, "-s 1", FAST_POLLING + ["sm_priority 10"], taps=("mgmt01", "mgmt02"))
    f.start_sm("mgmt02", "-s 1", FAST_POLLING + ["sm_priority 5"])
    f.wait_log("mgmt02", "Entering STANDBY state")
    sleep(3)
    f.snapshot("before")
    f.reconfigure_sm("mgmt01", "sm_priority 1")
    f.wait_log("mgmt02")
    sleep(4)
    f.snapshot("after")
    return f.finish(
        "The master on mgmt01 was lowered from priority 10 to 1 while mgmt02 (priority 5) was "
        "standby.",
        "The SM at LID 1 handed the subnet over in good order to the higher-priority SM at LID 4.")


@scenario("06-host-unreachable")
def host_unreachable(f: Fabric) -> Record:
    bring_up(f, "-s 2")
    f.snapshot("before")
    f.tool("mgmt01", "smpquery nodedesc 7")
    sleep(3)
    f.console('Unlink "node02"[1]')
    f.wait_log("mgmt01", count=2)
    f.tool("mgmt01", "smpquery nodedesc 7")
    f.tool("node01", "saquery --src-to-dst 6:7")
    sleep(3)
    f.snapshot("after")
    return f.finish(
        "node02's only link, to leaf2 port 1, was removed with the SM running.",
        "node02 (LID 7) became unreachable when leaf2 (LID 13) port 1 went down.")


@scenario("07a-diagnostics")
def diagnostics(f: Fabric) -> Record:
    bring_up(f, "-Q", taps=("mgmt01", "node01"))
    f.snapshot("before")

    def set_counters(**counters: int) -> None:
        for name, value in counters.items():
            f.console(f'PerformanceSet "leaf1"[19] PortCounters.{name}={value}')

    set_counters(SymbolErrorCounter=1200, LinkErrorRecoveryCounter=7, LinkDownedCounter=3,
                 PortRcvErrors=45, PortXmitDiscards=18, PortXmitWait=987654)
    for command in ("sminfo", "saquery -c", "saquery --src-to-dst 6:7", "saquery NR 7",
                    "perfquery 10 19", "perfquery -x 10 19", "perfquery 7 1",
                    "smpquery nodeinfo 7", "smpquery portinfo 7 1", "smpquery switchinfo 10",
                    "smpquery sl2vl 7", "smpquery sl2vl 10 19", "smpquery vlarb 10 19",
                    "smpquery pkeys 7", "ibtracert 6 7", "ibroute 10"):
        f.tool("node01", command)
    sleep(1)
    set_counters(SymbolErrorCounter=1750, PortRcvErrors=61)
    f.tool("node01", "perfquery 10 19")
    f.snapshot("after")
    return f.finish(
        "With QoS on, error counters were set on leaf1 port 19 and node01 ran diagnostics.",
        "leaf1 (LID 10) port 19 has rising errors: symbol errors 1200 to 1750, receive errors 45 "
        "to 61.")


@scenario("07b-ibping")
def ibping(f: Fabric) -> Record:
    bring_up(f, taps=("node01",))
    f.snapshot("before")
    f.stop_sm("mgmt01")  # with an SM running, the server below crashes
    f.server("node02", "ibping -S", SIM_SET_ISSM="1")  # ibsim hands requests only to IsSM clients
    sleep(1)
    f.tool("node01", "ibping -c 3 7")
    f.tool("node01", "ibping -c 2 9")
    return f.finish(
        "After the SM was ended, node01 pinged node02, which ran an ibping server, and node04, "
        "which did not.",
        "LID 7 answered all three pings from LID 6, and LID 9 answered neither of two.")


@scenario("08-fat-tree")
def fat_tree(f: Fabric) -> Record:
    bring_up(f, "-R ftree", pin_lids=False, topology="fat-tree")
    f.snapshot("after")
    return f.finish(
        "OpenSM with the ftree engine configured a cold fabric of 8 leaves, 6 spines and 144 "
        "hosts.",
        "The subnet came up healthy with 14 switches and 144 hosts.")


@scenario("09-spine-fails")
def spine_fails(f: Fabric) -> Record:
    return fail_and_restore(
        f, '"spine1"', "Every link of spine1 was removed, then restored, with the SM running.",
        "spine1 (LID 2) was cut off, and the SM moved its traffic to spine2 until it came back.")


@scenario("10-leaf-fails")
def leaf_fails(f: Fabric) -> Record:
    return fail_and_restore(
        f, '"leaf2"', "Every link of leaf2 was removed, then restored, with the SM running.",
        "leaf2 (LID 13) and its three hosts were cut off until it came back.")


@scenario("11-ring")
def ring(f: Fabric) -> Record:
    return fail_and_restore(
        f, '"ring1"[10]', "A link of a ring of five switches was removed, then restored.",
        "The SM sent traffic the other way round, and no LID became unreachable.",
        pin_lids=False, topology="ring")


@scenario("12-bad-tables")
def bad_tables(f: Fabric) -> Record:
    bring_up(f, f"-s 1 -R file -U {TOPOLOGIES / 'small-bad.lfts'}")
    f.events[0]["command"] = "opensm -s 1 -R file -U small-bad.lfts"
    sleep(2)
    f.snapshot("after")
    return f.finish(
        "OpenSM loaded forwarding tables with three planted faults from a file.",
        "LID 7 loops between leaf1 and spine1, leaf2 has no route to LID 8, and leaf2 delivers "
        "LID 9 to node02.")


@scenario("13-renumbered")
def renumbered(f: Fabric) -> Record:
    bring_up(f)
    f.snapshot("before")
    f.stop_sm("mgmt01")
    sleep(1)
    f.start_sm("mgmt01", "-r --lmc 1", pin_lids=False)
    f.wait_log("mgmt01", count=2)
    f.snapshot("after")
    return f.finish(
        "OpenSM was restarted on the running fabric, told to reassign every LID with LMC 1.",
        "The subnet is healthy: LIDs pass from port to port, but none stays shared.")
