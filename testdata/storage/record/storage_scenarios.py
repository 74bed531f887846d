"""The storage scenarios. On the switch, eth0 faces the initiator and eth1 the target."""
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Case:
    name: str
    summary: str
    protocol: str = "nvme"          # or nfs3, nfs4.2
    stack: str = "rxe"
    # The arguments of ioload after its path, one run each.
    loads: tuple[str, ...] = ("rw 40 4096 2 10 0", "rw 12 32768 1 10 0")
    disk_delay_ms: int = 0          # of the whole disk
    far_delay_ms: int = 0           # of the far region alone
    far_errors: bool = False
    stall_s: int = 0                # the disk is suspended after the first load
    resumes: bool = True
    one_way_delay_ms: int = 0       # in the switch, in each direction
    drops: tuple[int, ...] = ()     # positions among the RoCE packets towards the initiator
    refusal: str = ""               # port or host
    midstream: bool = False
    snap_length: int = 0


COMMON = [
    Case("healthy", "Connects, reads and writes, and disconnects."),
    Case("midstream", "The capture starts after the connection has been used.", midstream=True),
    Case("snap160", "Healthy, with packets cut at 160 bytes.", snap_length=160),
    Case("slow-disk", "The disk holds every read for 200 ms.", disk_delay_ms=200,
         loads=("r 24 4096 2 0 1",)),
    Case("few-slow", "The disk holds 4 reads of 120 for 400 ms.", far_delay_ms=400,
         loads=("rw 120 4096 2 5 30",)),
    Case("network-delay", "The switch delays each direction by 75 ms.", one_way_delay_ms=75,
         loads=("rw 24 4096 2 0 0", "rw 4 32768 1 0 0")),
    Case("loss", "The switch drops three packets towards the initiator.", drops=(20, 110, 200),
         loads=("r 60 4096 1 5 0",)),
    Case("stall", "The disk stops, and the capture ends with four reads unanswered.", stall_s=6,
         resumes=False, loads=("rw 20 4096 2 10 0", "r 4 4096 4 0 1")),
    Case("stall-resumed", "The disk stops for 5 s with four reads waiting.", stall_s=5,
         loads=("rw 20 4096 2 10 0", "r 4 4096 4 0 1")),
    Case("media-errors", "The disk fails 4 reads of 40.", far_errors=True,
         loads=("r 40 4096 1 10 10",)),
    Case("refused-port", "Nothing listens on the port.", refusal="port", loads=()),
]


def under(protocol: str, prefix: str, *names: str, stack: str = "rxe") -> list[Case]:
    """The common cases of those names, or all of them."""
    return [replace(case, name=f"{prefix}-{case.name}", protocol=protocol, stack=stack)
            for case in COMMON if not names or case.name in names]


CASES = [
    *under("nvme", "nvme"),
    Case("nvme-refused-host", "The subsystem does not allow this host.", refusal="host", loads=()),
    *under("nfs4.2", "nfs4"),
    *under("nfs3", "nfs3", "healthy", "midstream", "snap160", "slow-disk", "media-errors"),
    *under("nvme", "siw-nvme", "healthy", "few-slow", stack="siw-crc"),
]
