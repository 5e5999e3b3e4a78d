"""Reports of `weft stats --json`, made up for a job whose ranks all call one all-reduce."""

import json

LONG = 60.0


def collectives(count, seconds=LONG, odd=None):
    """The recent ones. `odd` maps a number to another type and size, which changes all digests."""
    odd = odd or {}
    return [
        dict(zip(("type", "bytes"), odd.get(number, ("all-reduce", 1024)), strict=True))
        | {
            "seconds": seconds + count - number,
            "digest": number + 1000 * any(n <= number for n in odd),
        }
        for number in range(count, max(count - 8, 0), -1)
    ]


class Job:
    def __init__(self, hosts=4, per_host=2, name="4711", first_id=1):
        self.per_host = per_host
        self.size = hosts * per_host
        self.ranks = {
            rank: {
                "pid": first_id + 100 + rank,
                "own_pid": 100 + rank % per_host,
                "program": "python",
                "rank": str(rank),
                "job": name,
                "id": f"{first_id + rank:016x}",
                "job_ranks": self.size,
                "idle_seconds": LONG,
                "connected": True,
                "settings": {"NCCL_ALGO": "unset"},
                "conditions": [],
                "communicators": [],
            }
            for rank in range(self.size)
        }
        self.ids = [process["id"] for process in self.ranks.values()]
        self.times = {}

    def host_of(self, rank):
        return f"gpu{rank // self.per_host}"

    def note(self, rank, state, peer, seconds=LONG, nic="nic0", peer_nic="nic0"):
        self.ranks[rank]["conditions"].append(
            {
                "state": state,
                "seconds": seconds,
                "nic": nic,
                "peer_id": self.ids[peer],
                "peer_host": self.host_of(peer),
                "peer_pid": 100 + peer % self.per_host,
                "peer_rank": peer,
                "peer_nic": peer_nic,
            }
        )

    def call(self, counts, number=1, odd=None, seconds=LONG):
        """A communicator of the ranks in `counts`. Number 0 is one of a release without ids."""
        for rank, count in counts.items():
            self.ranks[rank]["communicators"].append(
                {
                    "id": f"{int(self.ids[0], 16) << 16 | number:016x}" if number else None,
                    "ranks": len(counts),
                    "ordinal": len(self.ranks[rank]["communicators"]),
                    "spans_hosts": len({self.host_of(rank) for rank in counts}) > 1,
                    "receives": len({self.host_of(rank) for rank in counts}) > 1,
                    "collectives": count,
                    "recent": collectives(count, seconds, (odd or {}).get(rank)),
                }
            )

    def all_call(self, count=20, but=None, **options):
        self.call(dict.fromkeys(range(self.size), count) | (but or {}), **options)

    def wait_in_ring(self, but=()):
        """The first rank of each host waits for the last of the host before."""
        for rank in range(0, self.size, self.per_host):
            if rank not in but:
                self.note(rank, "receiving", (rank - 1) % self.size)

    def set_all(self, **fields):
        for process in self.ranks.values():
            process |= fields


def reports_of(*jobs, version):
    reports = {}
    for job in jobs:
        for rank, process in job.ranks.items():
            host = job.host_of(rank)
            empty = {"version": version, "host": host, "addresses": [f"10.0.0.{host[3:]}"]}
            report = reports.setdefault(host, empty | {"processes": []})
            report["time_ms"] = 1000 * job.times.get(host, 1000)
            report["processes"].append(process)
    return {host: json.dumps(report, indent=2) for host, report in reports.items()}
