"""The summary that `train` and `retrain` print for a new tree, and `build` for its model."""

from collections.abc import Iterable, Iterator

from loantree import Model
from loantree.phrases import counted
from loantree.policy import toml_key
from loantree.training import AucComparison, Citations, CutoffRow, Effect, Overview
from loantree.values import LARGEST

_BASES = {
    "vote": "each leaf takes its majority's vote; a tie declines",
    "probability": "as stated",
    "approval_rate": "nearest to the policy's approval rate",
    "max_bad_rate": "the lowest within the policy's bad rate",
    "cost_ratio": "from the policy's cost ratio",
    "provisional": "provisional: the file's own good rate",
}
_CHANGES = {
    "edited": "Set by hand",
    "regrown": "Regrown",
    "pruned": "Pruned",
    "probability": "New probability",
    "level": "Values placed",
    "cutoff": "New cutoff",
    "decision": "New decision",
}
CUTOFFS_SHOWN = 8
REASONS_SHOWN = 8
VALUES_SHOWN = 6


def summary(model: Model, found: Overview) -> str:
    sections = [[model.rules_text()], _figures(model, found), _cutoffs(model, found.cutoffs)]
    sections += [_reasons(model, found.cited), _favored(model, found), _blanks(model, found)]
    sections += [_declared(model), _start(model), _effect(model, found.effect)]
    return _paragraphs(sections)


def built_summary(model: Model) -> str:
    lead = ["No data stands behind this model, so its answers have no probability."]
    return _paragraphs([[model.rules_text()], lead, _directions(model), _declared(model)])


def _paragraphs(sections: Iterable[Iterable[str]]) -> str:
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _declared(model: Model) -> Iterator[str]:
    """What was assumed of each input that no row has shown, so that the lender can correct it."""
    zeros = {name for total in model.policy.totals.values() for name in total.optional}
    if not zeros.issuperset(model.training.absent):
        yield "No figure above allows for a rule on an input that the file lacks."
    declared = [one for one in model.inputs.values() if one.input.declared]
    if declared:
        yield "From the policy alone, where `min`, `max`, `step` and `fixed` can say more:"
    for one in declared:
        if one.input.kind == "category" or one.flag:
            values = "yes or no" if one.flag else ", ".join(filter(None, one.input.levels))
            yield f"  {one.name}: {values}{'' if one.spec.fixed else '; may suggest another'}"
        else:
            low, high = (one.show(end) if abs(end) < LARGEST else "any" for end in one.trusted)
            steps = "" if one.spec.fixed else f", with a step of {one.show(one.step)}"
            yield f"  {one.name}: decides from {low} to {high}{steps}"


def on_new_rows(model: Model, found: AucComparison) -> str:
    started = model.training_summary and model.training_summary.start
    return (
        f"On {found.rows:,} rows that are new since the live version, its AUC is {found.old:.3f}. "
        f"This version's is {found.new:.3f}, {'having seen them' if started else 'held out'}."
    )


def _start(model: Model) -> Iterator[str]:
    if not (start := model.training_summary and model.training_summary.start):
        return
    if start.changes:
        yield f"Started from version {start.version}, with {counted(len(start.changes), 'change')}:"
    else:
        yield f"Started from version {start.version}, and kept every question and decision."
    for change in start.changes:
        where = f" where {', '.join(change.where)}" if change.where else ""
        yield f"  {_CHANGES[change.kind]}{where}: {change.why}."
    if untested := [str(rule.leaf) for rule in model.rules() if rule.untested]:
        yield (
            f"Inherited and untested, as none of these rows reached them: "
            f"{'leaf' if len(untested) == 1 else 'leaves'} {', '.join(untested)}."
        )


def _effect(model: Model, effect: Effect | None) -> Iterator[str]:
    if not effect:
        return
    if not effect.swaps:
        yield f"Every training row has the decision that it had in version {effect.version}."
    else:
        swapped = sum(one.rows for one in effect.swaps)
        yield (
            f"Against version {effect.version}, {swapped:,} of {model.training.rows:,} "
            "training rows swap:"
        )
    bad = model.policy.outcome.words[1]
    for one in effect.swaps:
        yield f"  {one.before} -> {one.after}: {counted(one.rows, 'row')}, {one.bad_rate:.1%} {bad}"
    yield "  On training rows  approval rate  bad rate    AUC"
    for name, figures in (("before", effect.before), ("after", effect.after)):
        bad_rate = "none" if figures.bad_rate is None else f"{figures.bad_rate:.1%}"
        yield f"  {name:16}  {figures.approval_rate:13.1%}  {bad_rate:>8}  {figures.auc:.3f}"


def _figures(model: Model, found: Overview) -> Iterator[str]:
    rows, right = model.training.rows, found.right
    yield f"{counted(model.n_leaves, 'leaf', 'leaves')}. The counts above are of training rows."
    yield from _weights(model)
    # Most loans repay, so approving everybody would be more accurate than any useful cutoff.
    if votes := bool(model.policy.outcome.approve):
        yield f"Accuracy on training rows: {_percent(found.accuracy)} ({right:,} of {rows:,})"
    if held := model.held_out:
        accuracy = f"Accuracy on held-out rows: {_percent(held.accuracy)}, AUC"
        lead = accuracy if votes else "AUC on held-out rows:"
        yield f"{lead} {held.auc:.3f} ({held.method}, {held.rows:,} rows)"
        if model.tree.pinned:
            yield "If the parts set by hand came from these rows, only later loans can test them."
    yield from _directions(model)
    if free := found.undirected:
        yield (
            f"No direction, so a reason may call it too low or too high: {', '.join(free)}. "
            "A policy can set `direction` for each."
        )
    if held and model.training.unasked and not model.tree.pinned:
        yield _unasked(model.training.unasked, held.auc, found.auc_if_freed)
    if limits := model.evidence_limits():
        listed = "; ".join(f"{name} {beyond}" for name, beyond in limits.items())
        yield (
            f"Referred and not approved, for want of evidence: {listed}. "
            "A policy can extend each with `trust_from` or `trust_to`."
        )
    yield from _rules(found)


def _unasked(names: tuple[str, ...], auc: float, freed: float | None) -> str:
    listed = f"Left unasked, for want of a clear direction: {', '.join(names)}."
    if freed is None:
        return f"{listed} A policy can set `direction` for each."
    cost = round(freed, 3) - round(auc, 3)
    return (
        f"{listed} That costs {f'{cost:.3f} of' if cost > 0 else 'no'} AUC: with "
        f'`direction = "none"` for each, it is {freed:.3f} on the same held-out rows.'
    )


def _directions(model: Model) -> Iterator[str]:
    for sign, way in ((1, "Higher"), (-1, "Lower")):
        if names := [name for name, one in model.training.directions.items() if one == sign]:
            yield f"{way} never hurts: {', '.join(names)}"
    for name, order in model.training.orders.items():
        yield f"From worst to best, {name} runs: {', '.join(order)}"


def _rules(found: Overview) -> Iterator[str]:
    for name, hits in found.knockouts.items():
        share = found.knockout_shares[name]
        yield f"The knock-out {name!r} declines {hits:,} of these rows ({share:.1%})."
    for name, hits in found.referrals.items():
        yield f"The referral rule {name!r} holds back the approval of {hits:,} of these rows."


def _weights(model: Model) -> Iterator[str]:
    if model.training.weighted:
        yield (
            f"Every probability and share is weighted by the column {model.policy.data.weight!r}. "
            f"By weight, {1 - model.training.good_rate:.1%} of these rows are bad."
        )


def _cutoffs(model: Model, options: list[CutoffRow]) -> Iterator[str]:
    basis, start = (
        _BASES[model.cutoff_basis],
        model.training_summary and model.training_summary.start,
    )
    if start and model.cutoff_basis in ("approval_rate", "max_bad_rate", "provisional"):
        basis += "; the start's, unless a change is listed below"
    fixed = sum(bool(leaf.decision) for leaf in model.tree.leaves())
    if fixed < model.n_leaves:
        yield f"Cutoff {model.cutoff:.4g} ({basis})."
    if fixed:
        yield f"No cutoff changes the fixed decision of {counted(fixed, 'leaf', 'leaves')}."
    if trained := model.training_summary:
        yield (
            f"Approval rate on the {model.training.rows:,} training rows: "
            f"{trained.approval_rate:.1%}. A referral is not an approval."
        )
    if not options:
        return
    rates = (step / CUTOFFS_SHOWN for step in range(1, CUTOFFS_SHOWN + 1))
    shown = {min(options, key=lambda one: abs(one.approval_rate - rate)) for rate in rates}
    current = [one for one in options if model.passes(one.cutoff)][-1:]
    band = ", for cutoffs that the grey band allows" if model.policy.cutoff.grey_band else ""
    yield f"On training rows{band}:"
    yield "  cutoff  approval rate  bad rate  good loans lost"
    for one in sorted({*shown, *current}, reverse=True):
        # Rounded down, so that passing it to --cutoff approves the leaf that it came from.
        cutoff = one.cutoff * 1e4 // 1 / 1e4
        yield (
            f"  {cutoff:6.4f}  {one.approval_rate:13.1%}  {one.bad_rate:8.1%}  "
            f"{one.good_lost:15.1%}{'  <- now' if one in current else ''}"
        )


def _reasons(model: Model, cited: Citations) -> Iterator[str]:
    if not cited.reasons:
        return
    yield (
        f"The commonest reasons, by share of {counted(cited.declines, 'decline')} "
        f"in {cited.rows:,} training rows:"
    )
    # A category is shown however rare, since only a person can tell that it is the wrong one.
    for at, one in enumerate(cited.reasons):
        if at < REASONS_SHOWN or one.values:
            values = list(one.values)
            listed = ", ".join(values[:VALUES_SHOWN] + ["..."] * (len(values) > VALUES_SHOWN))
            about = f"{one.feature}: {listed}" if values else one.feature
            yield f"  {one.declines / cited.declines:6.1%}  {one.text} ({about})"
    categories = {one.feature for one in cited.reasons if one.values}
    if free := sorted(model.asked & categories - model.training.orders.keys()):
        yield (
            f"No order, so any category may count against an applicant: {', '.join(free)}. "
            "A policy can set `order = [worst, ..., best]` for each."
        )


def _favored(model: Model, found: Overview) -> Iterator[str]:
    if found.favored:
        yield "These may not count against anyone, so each is decided like its input's best value:"
    bad = model.policy.outcome.words[1]
    for one in found.favored:
        best = one.best if isinstance(one.best, str) else f"numbers near {one.best:,.10g}"
        yield (
            f"  {one.feature} = {one.value}: {counted(one.rows, 'row')}, {one.bad_rate:.1%} {bad}, "
            f"against {one.best_bad_rate:.1%} for {best}"
        )


def _blanks(model: Model, found: Overview) -> Iterator[str]:
    if found.waiting:
        yield "Training rows that would be incomplete, or referred, because a blank never decides:"
    for name, share in found.waiting.items():
        if name in model.policy.totals:
            yield f"  {name}: {share:.1%}. It is zero, so a ratio over it has no value."
            continue
        yield (
            f"  {name}: {share:.1%}. If its blank has a meaning, say so: "
            f'[inputs.{toml_key(name)}] blank = "what it means"'
        )


def _percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")
