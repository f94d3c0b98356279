"""A trained model: immutable, and all that is needed to decide."""

import os
from collections.abc import Mapping, Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from loantree import model_file
from loantree.column import Floats, Value
from loantree.deciding import wording
from loantree.deciding.applicants import ApplicantReader
from loantree.deciding.cells import Grid
from loantree.deciding.regions import Regions
from loantree.deciding.rules import Rule, list_rules, rules_text
from loantree.deciding.walk import Walker
from loantree.decision import Decision, ModelName, Offer, Reason, Step, Suggestion, Verdict
from loantree.errors import ModelError, PolicyError, did_you_mean
from loantree.files import replacing
from loantree.inputs import Feature, plain
from loantree.model_file import Content, HeldOut
from loantree.policy.rewording import reworded
from loantree.policy.sections import Policy
from loantree.suggesting.moves import Mover
from loantree.suggesting.search import Search

if TYPE_CHECKING:
    import pandas as pd

    from loantree.deciding.batch import Batch, Scores

MOST_SUGGESTIONS = 3


class Model:
    """`inputs` are what an applicant must send; `features` are those and the ratios asked about."""

    def __init__(self, content: Content, held_out: HeldOut | None = None) -> None:
        self.content, self.held_out = content, held_out
        self.policy, self.tree, self.training = content.policy, content.tree, content.training
        self.cutoff, self.cutoff_basis = content.cutoff, content.cutoff_basis
        self.features = {input.name: Feature(input, self.policy) for input in content.inputs}
        self.inputs = {name: one for name, one in self.features.items() if not one.ratio}
        self.columns = frozenset(self.training.columns)
        self.grid = Grid(self.features, self.tree.questions(), self.policy.knockouts)
        self.regions = Regions(self.grid, self.tree, self.policy.knockouts, self.verdict_of)
        self.walker = Walker(self.regions)

    def __repr__(self) -> str:
        return f"<loantree.Model {self.version}: {self.n_leaves} leaves>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies go through the file format: pickling the content would change its version."""
        return _copy, (self.to_json(),)

    def _repr_svg_(self) -> str:
        """A notebook shows this."""
        from loantree.drawing import tree_svg

        return tree_svg(self)

    @cached_property
    def version(self) -> str:
        return self.content.version()

    @property
    def n_leaves(self) -> int:
        return len(self.regions.boxes)

    def passes(self, probability: float) -> bool:
        """A probability equal to the cutoff passes, except that a tied vote does not."""
        return probability > self.cutoff or (
            probability == self.cutoff and self.cutoff_basis != "vote"
        )

    def verdict_of(self, probability: float) -> Verdict:
        band = self.policy.cutoff.grey_band
        if band and band[0] <= probability < band[1]:
            return "referred"
        return "approved" if self.passes(probability) else "declined"

    def example(self) -> dict[str, Value]:
        """An applicant with each input's median, or its commonest category."""
        return {name: feature.usual for name, feature in self.inputs.items()}

    def read(self, applicant: Mapping[str, Any], known: Set[str] = frozenset()) -> dict[str, Value]:
        """The applicant's inputs, typed. Names in `known` are accepted beside the model's own."""
        return self._reader(applicant, known)

    def decide(self, applicant: Mapping[str, Any], known: Set[str] = frozenset()) -> Decision:
        """Raises InvalidApplicantError, which names each bad field."""
        return self.explain(self._reader(applicant, known))

    def explain(self, inputs: Mapping[str, Value], *, suggest: bool = True) -> Decision:
        """The decision on inputs as `read` gives them."""
        values = self.grid.with_ratios(inputs)
        cells = self.grid.locate(values)
        found = self.walker.find(cells)
        declined = suggest and found.decision == "declined"
        return Decision(
            ModelName(self.version),
            found.decision,
            found.probability,
            found.explanation,
            [
                Step(name, operator, threshold, values[name], text, knockout)
                for name, operator, threshold, text, knockout in found.path
            ],
            found.leaf,
            [
                Reason(
                    r.feature,
                    r.code,
                    r.text,
                    r.side,
                    values[r.feature],
                    r.limit,
                    r.hmda_code,
                    r.knockout,
                )
                for r in found.reasons
            ],
            self._suggestions(values, cells) if declined else [],
            self._counteroffer(values, cells) if declined else None,
            list(found.missing),
            found.referral,
        )

    def verdict(self, applicant: Mapping[str, Any], known: Set[str] = frozenset()) -> Verdict:
        """What `decide` would say, without the explaining."""
        cells = self.grid.locate(self.grid.with_ratios(self._reader(applicant, known)))
        return self.walker.ending(cells).decision

    def probabilities(self, frame: "pd.DataFrame") -> Floats:
        """The tree's chance of the good outcome for every row, knock-outs aside.

        A row that stops at a question that it cannot answer gets that node's rate.
        """
        return self.locate(frame).probabilities(self.regions)

    def score(self, frame: "pd.DataFrame") -> "Scores":
        """Every row's decision, path and reasons, as `decide` would give them."""
        return self.locate(frame).scores(self.walker)

    def locate(self, frame: "pd.DataFrame") -> "Batch":
        from loantree.deciding.frames import read_frame  # a service needs no pandas

        return read_frame(self.grid, frame)

    def check_own(self, decision: Decision) -> None:
        if decision.model.version != self.version:
            raise ModelError(
                f"this decision was made by version {decision.model.version}, not {self.version}; "
                "load the model that made it"
            )

    def sentences(self, decision: Decision, thresholds: bool = True) -> list[str]:
        """One sentence for each reason."""
        self.check_own(decision)
        return [
            wording.sentence(self, reason, thresholds=thresholds) for reason in decision.reasons
        ]

    def rule_text(self, decision: Decision) -> str:
        """The decision in sentences. For a decline they are ready for a denial letter."""
        self.check_own(decision)
        return wording.rule_text(self, decision)

    def rules(self) -> list[Rule]:
        return list_rules(self.regions)

    def rules_text(self) -> str:
        return rules_text(self.rules())

    def objections(self) -> list[str]:
        """Why this model should not go live, each with what to do. Empty when it may."""
        found = []
        if self.cutoff_basis == "provisional":
            found.append(
                f"its cutoff, {self.cutoff:.3f}, is provisional: choose one with --cutoff, "
                "or under [cutoff] in the policy"
            )
        if all(box.verdict == "approved" for box in self.regions.boxes if box.reachable):
            rules = " who passes the knock-outs" if self.regions.gates else ""
            found.append(
                f"its tree approves everybody{rules}: "
                "raise the cutoff, allow a larger tree, "
                "or train on a file with more declines or bad loans"
            )
        if self.held_out and not self.held_out.beats_chance:
            found.append(
                f"it is no better than chance on held-out rows (AUC {self.held_out.auc:.3f}): "
                "check the outcome column, or train on more rows or better inputs"
            )
        return found

    def refuse_if_useless(self) -> "Model":
        """A decline can have true reasons only if some complete application is approved."""
        if all(box.needs for box in self.regions.approving):
            best = max(leaf.probability for leaf in self.tree.leaves())
            raise ModelError(
                f"this model can approve nobody (cutoff {plain(round(self.cutoff, 4))}, best leaf "
                f"{plain(round(best, 4))}): lower the cutoff, allow a larger tree, or check the "
                "good outcome, the grey band and the knock-outs"
            )
        return self

    def reworded(self, policy: Policy) -> "Model":
        """The same tree, under a new version, with `policy`'s wording, sources and lender."""
        for name in policy.inputs.keys() - self.columns:
            raise PolicyError(f"the model has no column {name!r}{did_you_mean(name, self.columns)}")
        return Model(replace(self.content, policy=reworded(self.policy, policy)), self.held_out)

    def is_rewording_of(self, other: "Model") -> bool:
        with suppress(PolicyError):
            return other.reworded(self.policy).content == self.content
        return False

    def to_json(self) -> bytes:
        return model_file.encode(self.content, self.held_out)

    @classmethod
    def from_json(cls, data: bytes | str, name: str = "the model") -> "Model":
        document = model_file.decode(data, name)
        return cls(document.model, document.held_out).refuse_if_useless()

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as stream:
            stream.write(self.to_json())

    def _suggestions(self, values: dict[str, Value], cells: int) -> list[Suggestion]:
        return [
            Suggestion(changes, wording.change_text(self.features, values, changes))
            for changes in self._search.changes(values, cells)
        ]

    def _counteroffer(self, values: dict[str, Value], cells: int) -> Offer | None:
        terms = self.policy.counteroffer
        if not terms or not isinstance(values.get(terms.input), float):
            return None
        found = self._smaller_amounts.changes(values, cells)
        return Offer(terms.input, float(found[0][terms.input]), terms.days) if found else None

    @cached_property
    def _reader(self) -> ApplicantReader:
        return ApplicantReader(self.inputs, self.columns)

    @cached_property
    def _search(self) -> Search:
        movers = [
            Mover(self.grid, name, self.training.directions.get(name, 0))
            for name, feature in self.inputs.items()
            if not feature.terms.fixed
        ]
        return Search(self.walker, movers, MOST_SUGGESTIONS)

    @cached_property
    def _smaller_amounts(self) -> Search:
        terms = self.policy.counteroffer
        assert terms
        return Search(self.walker, [Mover(self.grid, terms.input, -1, lowest=terms.minimum)], 1)


def _copy(data: bytes) -> Model:
    document = model_file.decode(data, "the copy")
    return Model(document.model, document.held_out)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. One that is damaged, or from a newer loantree, is refused."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    return Model.from_json(data, str(path))
