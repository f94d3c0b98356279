"""A policy's own wording of reasons, held to what a reviewer may write."""

from collections.abc import Iterable, Iterator

from loantree.compliance.grounds import objection_to
from loantree.errors import Finding
from loantree.phrases import label_of
from loantree.policy.rules import KnockoutRule
from loantree.policy.sections import Policy


def objection_to_wording(policy: Policy, text: str, names: Iterable[str] = ()) -> str | None:
    """Why `text` may not be the reason for these inputs, or None.

    What is lawfully scored under a `keep`, such as age, must be named.
    """
    objection = objection_to(text)
    kept = (objection_to(label_of(name)) for name in names if policy.spec(name).keep)
    return None if objection in kept else objection


def wording_findings(policy: Policy) -> Iterator[Finding]:
    """The screen goes by words and can be wrong, so these warn and do not refuse."""
    worded: list[tuple[str | None, list[str]]] = [(one.name, []) for one in policy.knockouts]
    for name, spec in {**policy.inputs, **policy.totals, **policy.ratios}.items():
        texts = spec.reason, spec.reason_low, spec.reason_high, spec.reason_blank
        worded += [(text, [name]) for text in (*texts, *spec.reason_for.values())]
    for text, names in worded:
        if text and (objection := objection_to_wording(policy, text, names)):
            warning = f"Letters would give the reason {text!r}. {objection}"
            about = {"input": names[0]} if names else {"kind": KnockoutRule.kind, "rule": text}
            yield Finding("unlawful_reason", warning, {"text": text, **about})
