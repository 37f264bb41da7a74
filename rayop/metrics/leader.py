"""The leader election series, under client-go's name."""

from prometheus_client import Gauge

LEADER = Gauge("leader_election_master_status", "1 while this replica holds the named Lease, else 0.", ("name",))
