"""All the fair-lending figures for each protected column."""

from msgspec import Struct

from loantree.column import Integers
from loantree.evaluation.fairness.drivers import Driver, Moves
from loantree.evaluation.fairness.groups import Grouping
from loantree.evaluation.fairness.impact import Impact, impacts
from loantree.evaluation.fairness.proxies import PROXY, Proxy, binned, separation
from loantree.evaluation.sample import Sample


class Audit(Struct, frozen=True):
    """`drivers` are for each group with a significant shortfall. `proxies` are strongest first."""

    column: str
    basis: str
    groups: list[Impact]
    drivers: dict[str, list[Driver]]
    proxies: list[Proxy]


def audit(sample: Sample, groupings: list[Grouping]) -> list[Audit]:
    if not groupings:
        return []
    moves = Moves(sample)
    bins = {name: binned(column.take(sample.readable)) for name, column in sample.columns.items()}
    return [_audit(sample, grouping, moves, bins) for grouping in groupings]


def _audit(sample: Sample, grouping: Grouping, moves: Moves, bins: dict[str, Integers]) -> Audit:
    groups = impacts(grouping, sample.approved[sample.readable])
    judged = {one.group: one for one in groups if one.ratio}
    rows = {name: grouping.which == grouping.names.index(name) for name in judged}
    reference = next((rows[name] for name in judged if judged[name].status == "reference"), None)
    if reference is None:
        return Audit(grouping.column, grouping.basis, groups, {}, [])
    drivers = {
        name: [one for one in moves.drivers(rows[name], reference) if abs(one.gap) > 1e-12]
        for name, impact in judged.items()
        if impact.status in ("gap", "adverse")
    }
    proxies = []
    for feature in sorted(bins.keys() - {grouping.column}):
        links = [
            (strength, name)
            for name, group in rows.items()
            if group is not reference and (strength := separation(bins[feature], group, reference))
        ]
        if links:
            strength, name = max(links)
            label = sample.model.features[feature].label
            proxies.append(Proxy(feature, label, name, strength, strength >= PROXY))
    proxies.sort(key=lambda proxy: -proxy.auc)
    return Audit(grouping.column, grouping.basis, groups, drivers, proxies)
