"""Sets up Linux's storage stacks in the guests, and reads their own records of each command."""
import re
from collections import Counter
from typing import Any

from record import Guest
from storage_scenarios import Case

TARGET = "192.0.2.2"
NVMET = "/sys/kernel/config/nvmet"
SECTORS, FAR_SECTOR = 32768, 4096
TRACE_LINE = re.compile(r" (\d+\.\d+): (\w+): (.*)")


def set_disk(target: Guest, *rows: str) -> None:
    table = "\\n".join(rows or [f"0 {SECTORS} linear /dev/nullb0 0"])
    target.run(f"printf '{table}\\n' >table; dmsetup reload disk table && "
               "dmsetup --noudevsync --nolockfs resume disk")


def faulty_from(sector: int, case: Case) -> str:
    """A row of the disk's table. Writes are never delayed."""
    delay = f"delay /dev/nullb0 {sector} {case.disk_delay_ms or case.far_delay_ms}"
    return f"{sector} {SECTORS - sector} " + (
        "error" if case.far_errors else f"{delay} /dev/nullb0 {sector} 0")


def events(trace: str, name: str) -> list[tuple[float, str]]:
    return [(float(time), text) for time, event, text in TRACE_LINE.findall(trace) if event == name]


def field(name: str, text: str) -> str:
    return str(re.findall(rf"\b{name}=\(?(\w+)", text)[0])


def durations(seconds: list[float]) -> dict[str, float]:
    return {"sum": round(sum(seconds), 6), "max": round(max(seconds, default=0), 6)}


class Nvme:
    path = "/dev/nvme0n1"
    traced = ("nvme/nvme_setup_cmd nvme/nvme_complete_rq",
              "nvmet/nvmet_req_init nvmet/nvmet_req_complete")

    def __init__(self, initiator: Guest, target: Guest, case: Case) -> None:
        self.initiator, self.target, self.case = initiator, target, case

    def serve(self) -> None:
        self.target.run(
            f"cd {NVMET}; mkdir subsystems/lab subsystems/lab/namespaces/1 ports/1 && "
            f"echo {int(self.case.refusal != 'host')} >subsystems/lab/attr_allow_any_host && "
            "echo -n /dev/dm-0 >subsystems/lab/namespaces/1/device_path && "
            "echo 1 >subsystems/lab/namespaces/1/enable && cd ports/1 && "
            f"echo {TARGET} >addr_traddr && echo rdma >addr_trtype && echo 4420 >addr_trsvcid && "
            f"echo ipv4 >addr_adrfam && ln -s {NVMET}/subsystems/lab subsystems/lab && cd /tmp")

    def connect(self) -> None:
        # A keep-alive at the edge of a capture would be in one record and not in the other.
        keep_alive = 240 if self.case.midstream or not self.case.resumes else 5
        self.initiator.run(
            f"(echo -n transport=rdma,traddr={TARGET},nqn=lab,hostnqn=nqn.2014-08.lab:initiator,"
            f"trsvcid={4421 if self.case.refusal == 'port' else 4420},nr_io_queues=1,queue_size=32,"
            f"keep_alive_tmo={keep_alive} >/dev/nvme-fabrics)", check=not self.case.refusal)
        if not self.case.refusal:
            self.initiator.until(f"[ -e {self.path} ]")
            self.initiator.run("usleep 500000")

    def break_disk(self) -> None:
        set_disk(self.target, f"0 {FAR_SECTOR} linear /dev/nullb0 0",
                 faulty_from(FAR_SECTOR, self.case))

    def disconnect(self) -> None:
        self.initiator.run("echo 1 >/sys/class/nvme/nvme0/delete_controller")

    def stop_serving(self) -> None:
        self.target.run(f"cd {NVMET}; rm ports/1/subsystems/lab; "
                        "rmdir ports/1 subsystems/lab/namespaces/1 subsystems/lab; cd /tmp")

    @staticmethod
    def pair(trace: str, start: str, end: str) -> tuple[list[tuple[str, int, float]], Counter[str]]:
        """Returns each completed command's name, status and duration, and those left open."""
        completed, waiting = [], {}
        for time, event, text in TRACE_LINE.findall(trace):
            key = (field("qid", text), int(field("cmdid", text), 0))
            if event == start:
                waiting[key] = (field("cmd", text), float(time))
            elif event == end and key in waiting:
                name, started = waiting.pop(key)
                completed.append((name, int(field("status", text), 0), float(time) - started))
        return completed, Counter(name for name, _ in waiting.values())

    def truth(self, initiator_trace: str, target_trace: str) -> dict[str, Any]:
        asked, unanswered = self.pair(initiator_trace, "nvme_setup_cmd", "nvme_complete_rq")
        served, _ = self.pair(target_trace, "nvmet_req_init", "nvmet_req_complete")
        # An event request stays open by design, and the initiator does not trace it.
        served = [command for command in served if command[0] != "nvme_admin_async_event"]
        return {"commands": len(asked), "by_operation": Counter(name for name, _, _ in asked),
                "statuses": Counter(hex(status) for _, status, _ in asked if status),
                "unanswered": unanswered, "latency_s": durations([took for _, _, took in asked]),
                "target_commands": len(served),
                "target_s": durations([took for _, _, took in served])}


class Nfs:
    path = "/mnt/data"
    traced = ("sunrpc/rpc_stats_latency sunrpc/xprt_transmit rpcrdma/xprtrdma_reply "
              "nfs/nfs_xdr_status nfs4/nfs4_xdr_status", "sunrpc/svc_stats_latency")

    def __init__(self, initiator: Guest, target: Guest, case: Case) -> None:
        self.initiator, self.target, self.case = initiator, target, case

    def serve(self) -> None:
        # With only the near region cached, each read of the far region is one read of the disk.
        self.target.run(
            "mke2fs -b 4096 /dev/dm-0 >/dev/null && "
            "mount -t ext4 -o noatime /dev/dm-0 /export && "
            "dd if=/dev/zero of=/export/data bs=64k count=48 2>/dev/null && sync && "
            "echo 3 >/proc/sys/vm/drop_caches && echo 0 >/sys/block/dm-0/queue/read_ahead_kb && "
            "dd if=/export/data of=/dev/null bs=64k count=17 2>/dev/null && "
            "! ls /export/missing 2>/dev/null && "
            "exportfs -o rw,sync,insecure,no_root_squash,no_subtree_check,fsid=0 '*:/export' && "
            "echo 'rdma 20049' >/proc/fs/nfsd/portlist && echo 8 >/proc/fs/nfsd/threads && "
            "echo Y >/proc/fs/nfsd/v4_end_grace")

    def connect(self) -> None:
        source, options = (("/export", "vers=3,nolock,noacl,mountport=20048,mountproto=tcp")
                           if self.case.protocol == "nfs3"
                           else ("/", "vers=4.2,clientaddr=192.0.2.1"))
        port = 20050 if self.case.refusal else 20049
        self.initiator.run(f"timeout -s KILL 15 mount -t nfs {TARGET}:{source} /mnt "
                           f"-o {options},proto=rdma,port={port},addr={TARGET}",
                           check=not self.case.refusal)
        if not self.case.refusal:
            self.initiator.run("! ls /mnt/missing 2>/dev/null")

    def break_disk(self) -> None:
        set_disk(self.target, faulty_from(0, self.case))

    def disconnect(self) -> None:
        self.initiator.run("umount /mnt; sleep 1")

    def stop_serving(self) -> None:
        self.target.run("echo 0 >/proc/fs/nfsd/threads; exportfs -ua; exportfs -f; umount /export")

    def truth(self, initiator_trace: str, target_trace: str) -> dict[str, Any]:
        def on_rdma(trace: str, name: str) -> dict[str, str]:
            """By XID. The MOUNT protocol runs over TCP, and is left out."""
            return {field("xid", text): text for _, text in events(trace, name)
                    if not re.search(r"\bmountv\d", text)}

        answered = on_rdma(initiator_trace, "xprtrdma_reply")
        timed = on_rdma(initiator_trace, "rpc_stats_latency")
        sent = on_rdma(initiator_trace, "xprt_transmit")
        first_call = min((time for time, _ in events(initiator_trace, "xprtrdma_reply")), default=0)
        # Calls that went before the first answer over RDMA, and are not among its answers, are
        # the MOUNT protocol's.
        later = {field("xid", text) for time, text in events(initiator_trace, "xprt_transmit")
                 if time > first_call > 0}
        done = [text for xid, text in timed.items() if xid in answered]
        served = [text for xid, text in on_rdma(target_trace, "svc_stats_latency").items()
                  if xid in answered]
        errors = [re.findall(r"error=\S+ \((\w+)\)", text)[0]
                  for name in ("nfs_xdr_status", "nfs4_xdr_status")
                  for _, text in events(initiator_trace, name)]
        return {"commands": len(answered),
                "by_operation": Counter(re.findall(r"nfsv\d (\w+)", " ".join(done))),
                "statuses": Counter(errors),
                "unanswered": len((set(sent) & later) - set(answered) - set(timed)),
                "latency_s": durations([int(field("rtt", text)) / 1e6 for text in done]),
                "target_commands": len(served),
                "target_s": durations([int(field("execute-us", text)) / 1e6 for text in served])}
