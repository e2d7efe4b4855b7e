"""The parts of a report that only traces have, for programs."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from harness.scoring.traffic_scores import TrafficScores

if TYPE_CHECKING:
    from harness.inventory import Inventory


def totals(traffic: TrafficScores) -> dict[str, Any]:
    return {
        "requests": traffic.counts,
        "coverage": traffic.coverage,
        "stages": traffic.stages,
        "unscorable": list(map(asdict, traffic.unscorable)),
        "latency_ms": traffic.latency_ms and asdict(traffic.latency_ms),
        "selection": traffic.source.selection or None,
        "cut_off_lines": traffic.source.cut_off,
    }


def of_traffic(traffic: TrafficScores) -> dict[str, Any]:
    return totals(traffic) | {
        "weight": traffic.weight,
        "reranking": traffic.reranking and asdict(traffic.reranking),
        "groups": {name: list(map(asdict, groups)) for name, groups in traffic.groups.items()},
    }


def of_inventory(inventory: "Inventory") -> dict[str, Any]:
    traffic = inventory.traffic
    return {
        "results": traffic.name,
        "spans": traffic.spans,
        "containers": list(traffic.containers),
        "selection": traffic.selection or None,
        "period": inventory.period,
        "counts": inventory.counts,
        "distinct_queries": inventory.queries,
        "coverage": inventory.coverage,
        **{f"{name}s": inventory.tally(name) for name in ("service", "convention", "stage")},
        "latency_ms": inventory.latency_ms and asdict(inventory.latency_ms),
        "id_fields": list(map(asdict, inventory.id_fields)),
        "attributes": list(traffic.attributes),
        "unscorable": list(map(asdict, inventory.unscorable)),
        "cut_off_lines": traffic.cut_off,
        "warnings": list(map(asdict, inventory.notices)),
    }
