"""A trained model: immutable, and all that is needed to decide."""

import math
import os
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from loantree import model_file, objections
from loantree.compliance.wording import wording_findings
from loantree.decision import Decision, Side, Step, Terms, Verdict
from loantree.errors import Finding, InvalidApplicantError, ModelError, PolicyError
from loantree.explaining import sentences
from loantree.explaining.account import (
    Account,
    better_terms_text,
    counteroffer_text,
    probability_text,
)
from loantree.explaining.advice import Adviser
from loantree.explaining.answers import Answerer, Search
from loantree.explaining.explainer import Explainer
from loantree.explaining.idle_rules import idle_rules
from loantree.explaining.paths import Rule, list_rules, rules_text, step_words
from loantree.explaining.reasons import Reasoner, possible_sides
from loantree.explaining.rewording import reworded
from loantree.explaining.terms import terms_text
from loantree.files import replacing
from loantree.model_file import Content, HeldOut, TrainingSummary
from loantree.phrases import did_you_mean
from loantree.policy.absence import without_tests_of
from loantree.policy.sections import Policy
from loantree.repricing import with_rate_sheet
from loantree.tree.compiled import CompiledTree
from loantree.tree.grid import Grid
from loantree.tree.walk import Ending, least_probability, walk
from loantree.values.applicant import ApplicantReader
from loantree.values.column import Floats, Integers, Value
from loantree.values.inputs import Feature
from loantree.values.parsing import SHEET_ERRORS, fold

if TYPE_CHECKING:
    import pandas as pd

    from loantree.batch import Applicants, ScoredTable


class Model:
    """`inputs` are what an applicant sends; `features` are those and what is derived from them.

    `all_inputs` and `all_features` add the `optional_inputs`, which only the evidence check reads.
    `input_columns` are the inputs as the training file had them, with dummies for some categories.
    `asked` are the features that the tree itself asks about. `compiled` is for the code that draws,
    exports or takes apart the tree: all else goes through the methods here.
    """

    def __init__(
        self,
        content: Content,
        held_out: HeldOut | None = None,
        training_summary: TrainingSummary | None = None,
    ) -> None:
        self.content, self.held_out, self.training_summary = content, held_out, training_summary
        self.policy, self.tree, self.training = content.policy, content.tree, content.training
        self.cutoff, self.cutoff_basis = content.cutoff, content.cutoff_basis
        inclusive = [(one.feature, one.limit) for one in self.tree.questions() if one.inclusive]
        self.all_features = {
            input.name: Feature(
                input, self.policy, self.training.extremes.get(input.name), optional, inclusive
            )
            for inputs, optional in ((content.inputs, False), (content.optional_inputs, True))
            for input in inputs
        }
        self.all_inputs = {name: one for name, one in self.all_features.items() if not one.derived}
        self.optional_inputs = {name: one for name, one in self.all_inputs.items() if one.optional}
        self.features = {name: one for name, one in self.all_features.items() if not one.optional}
        self.inputs = {name: one for name, one in self.features.items() if not one.derived}
        self.columns = frozenset(self.training.columns)
        self.input_columns = [name for one in self.inputs.values() for name in one.columns]
        self.asked = frozenset(question.feature for question in self.tree.questions())
        self._grid = Grid(self.all_features, self.tree.questions(), self.policy.rules)
        self.compiled = CompiledTree(self._grid, self.tree, self.policy, self.verdict_of)
        self._explainer = Explainer(self.compiled, self.policy)
        self._explainers = {frozenset[str](): self._explainer}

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
        return len(self.compiled.regions)

    @property
    def has_data(self) -> bool:
        """False for a model that was built from a policy. It has no cutoff and no probabilities."""
        return self.training.rows > 0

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

    def read_recorded(self, applicant: Mapping[str, Any]) -> dict[str, Value]:
        """The inputs of a request that was accepted once, as they were read then."""
        try:
            return self._reader(applicant, applicant.keys())
        except InvalidApplicantError:
            pass
        # A spreadsheet's error that was decided on was a blank, even where it is now refused.
        errors = [name for name in self.inputs if fold(str(applicant.get(name))) in SHEET_ERRORS]
        return self._reader({**applicant, **dict.fromkeys(errors)}, applicant.keys())

    def decide(self, applicant: Mapping[str, Any], known: Set[str] = frozenset()) -> Decision:
        """Raises InvalidApplicantError, which names each bad field."""
        return self.explain(self._reader(applicant, known))

    def explain(self, inputs: Mapping[str, Value], *, suggest: bool = True) -> Decision:
        """The decision on inputs as `read` gives them."""
        values = self._grid.with_derived(inputs)
        cells = self._grid.locate(values)
        search: Search = "all" if suggest else "none"
        return self._answerer.answer(values, cells, self._explainer.explain(cells), search)

    def explain_rows(self, scored: "ScoredTable", rows: Integers) -> Iterator[Decision]:
        """The decisions on some readable rows, with their counteroffers but no suggestions."""
        answer, cells, found = self._answerer.answer, scored.applicants, scored.answers
        for values, one in zip(scored.values(rows), scored.which[rows].tolist(), strict=True):
            yield answer(values, cells[one], found[one], "offer")

    def verdict(self, applicant: Mapping[str, Any], known: Set[str] = frozenset()) -> Verdict:
        """What `decide` would say, without the explaining."""
        return self.walk(self._reader(applicant, known)).decision

    def walk(self, inputs: Mapping[str, Value]) -> Ending:
        """Where the walk ends for inputs as `read` gives them."""
        return walk(self.compiled, self._grid.locate(self._grid.with_derived(inputs)))

    def sheet_tier(self, inputs: Mapping[str, Value]) -> str | None:
        """The best tier that these inputs surely meet, approved or not. None if over its limits."""
        cells = self._grid.locate(self._grid.with_derived(inputs))
        tier, _ = self.compiled.sheet.place(least_probability(self.compiled, cells), cells)
        return tier.rule.name if tier else None

    def terms_in(self, tier: str, inputs: Mapping[str, Value]) -> Terms | None:
        """In a tier that a person chose. None if its rate needs a term that it does not have."""
        (chosen,) = (one for one in self.policy.tiers if one.name == tier)
        values, term = self._grid.with_derived(inputs), inputs.get(self.policy.data.term or "")
        if chosen.rate_for(term if isinstance(term, float) and term > 0 else math.inf) is None:
            return None
        return self._explainer.pricer.terms(chosen, values, self._grid.locate(values))

    def contradictions(self, inputs: Mapping[str, Value], given: Decision) -> list[str]:
        """The fields of an earlier answer that are not true of these inputs.

        A later release may choose better reasons or find shorter changes, so each need only hold.
        """
        return self._answerer.contradictions(inputs, given, self.read)

    def with_derived(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        return self._grid.with_derived(inputs)

    def probabilities(self, frame: "pd.DataFrame") -> Floats:
        """The tree's chance of the good outcome for every row, knock-outs aside.

        A row that stops at a question that it cannot answer gets that node's rate.
        """
        return self.score_history(frame).probabilities

    def score(self, table: "pd.DataFrame | Applicants") -> "ScoredTable":
        """Every row's decision, path and reasons, as `decide` would give them."""
        from loantree.batch import score_table  # a service needs no pandas

        return score_table(self._explainer_without, self.all_inputs, table, self.passes)

    def score_history(self, frame: "pd.DataFrame") -> "ScoredTable":
        """For figures on past loans, which may lack the inputs that the training file did.

        A rule on such an input then does not fire, so these are not the decisions of `decide`.
        """
        from loantree.batch import reader_of

        return self.score(reader_of(frame, self.training.absent))

    def _explainer_without(self, lacking: frozenset[str]) -> Explainer:
        if lacking not in self._explainers:
            policy = without_tests_of(self.policy, lacking)
            compiled = CompiledTree(self._grid, self.tree, policy, self.verdict_of)
            self._explainers[lacking] = Explainer(compiled, policy)
        return self._explainers[lacking]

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
            sentences.sentence(self.features, one, decision.path, thresholds=thresholds)
            for one in decision.reasons
        ]

    def missing_labels(self, decision: Decision) -> list[str]:
        """Of what held it up. That may be a total, if it is zero and a ratio divides by it."""
        return [self.all_features[name].label for name in decision.missing]

    def rule_text(self, decision: Decision) -> str:
        """The decision in sentences. For a decline they are ready for a denial letter."""
        return sentences.rule_text(self.all_features, decision, self.sentences(decision))

    def account(self, decision: Decision) -> Account:
        """The decision in words for the lender's staff, as `loantree decide` prints it."""
        fixed = decision.leaf and self.compiled.regions[decision.leaf.number].node.decision
        cutoff = None if fixed else self.cutoff
        return Account(
            decision.explanation,
            probability_text(decision, cutoff, of_repayment=bool(self.policy.outcome.repaid)),
            None if decision.decision == "declined" else self.rule_text(decision),
            self.sentences(decision),
            [suggestion.text for suggestion in decision.would_approve_if],
            counteroffer_text(self.features, decision),
            self.terms_text(decision.terms) if decision.terms else None,
            [better_terms_text(one) for one in decision.better_terms_if],
        )

    def terms_text(self, terms: Terms) -> str:
        """The tier, how the rate was made up, the payment and the limit."""
        return terms_text(self.all_features, self.policy, terms)

    def step_words(self, step: Step) -> str:
        """What one question of a path found, in the input's unit."""
        return step_words(self.features[step.feature], step)

    def reason_sides(self, name: str) -> set[Side]:
        """The sides on which the tree can give a number or category as a reason."""
        return set(possible_sides(self.compiled, name, self.training.directions.get(name, 0)))

    def reason_texts(self) -> list[str]:
        """What a decline can be told, with repeats. A rewording has its own in the same places."""
        sides = {name: self.reason_sides(name) for name in self.features}
        return [rule.name for rule in self.policy.knockouts] + [
            one.text
            for _, one in Reasoner(self.compiled).possible()
            if one.side not in ("low", "high") or one.side in sides[one.feature]
        ]

    def evidence_limits(self) -> dict[str, str]:
        """For each input, the numbers that would keep somebody from approval: `below $4,000`."""
        return {
            name: sentences.past_evidence(axis.feature)
            for name, axis in self._grid.axes.items()
            if any(axis.beyond & axis.possible & ~one.excluded for one in self.compiled.approving)
        }

    def rules(self) -> list[Rule]:
        return list_rules(self.compiled)

    def rules_text(self) -> str:
        return rules_text(self.rules())

    def warnings(self) -> list[Finding]:
        """Rules that do nothing, and wording that may not be a reason. Neither stops anything."""
        return [*idle_rules(self.compiled), *wording_findings(self.policy)]

    def objections(self) -> list[str]:
        """Why this model should not go live, each with what to do. Empty when it may."""
        return [finding.text for finding in self.findings()]

    def findings(self) -> Iterator[Finding]:
        """The objections, as data."""
        return objections.findings(self.content, self.compiled, self.held_out)

    def refuse_if_useless(self) -> "Model":
        """A decline can have true reasons only if some complete application is approved."""
        objections.refuse_if_useless(self.content, self.compiled)
        return self

    def with_figures(self, held_out: HeldOut | None, summary: TrainingSummary) -> "Model":
        """The same version with these beside it. It shares the compiled tree."""
        twin = object.__new__(Model)
        vars(twin).update(vars(self), held_out=held_out, training_summary=summary)
        return twin

    def reworded(self, policy: Policy) -> "Model":
        """The same tree, under a new version, with `policy`'s wording, sources and lender."""
        for name in policy.inputs.keys() - self.columns:
            raise PolicyError(f"the model has no column {name!r}{did_you_mean(name, self.columns)}")
        content = replace(self.content, policy=reworded(self.policy, policy))
        return Model(content, self.held_out, self.training_summary)

    def repriced(self, policy: Policy) -> "Model":
        """The same tree, under a new version, with `policy`'s rate sheet and its wording."""
        sheet = with_rate_sheet(self.content, policy, self.asked)
        return (
            Model(sheet, self.held_out, self.training_summary).reworded(policy).refuse_if_useless()
        )

    def has_tree_of(self, other: "Model") -> bool:
        return self.tree == other.tree

    def is_rewording_of(self, other: "Model") -> bool:
        with suppress(PolicyError):
            return other.reworded(self.policy).content == self.content
        return False

    def to_json(self) -> bytes:
        return model_file.encode(self.content, self.held_out, self.training_summary)

    @classmethod
    def from_json(cls, data: bytes | str, name: str = "the model") -> "Model":
        document = model_file.decode(data, name)
        return cls(document.model, document.held_out, document.training_summary).refuse_if_useless()

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as stream:
            stream.write(self.to_json())

    @cached_property
    def _reader(self) -> ApplicantReader:
        return ApplicantReader(self.all_inputs, self.columns)

    @cached_property
    def _answerer(self) -> Answerer:
        checked = {name: one.direction for name, one in self.training.extremes.items()}
        directions = checked | self.training.directions
        adviser = Adviser(self._explainer, self.policy, directions, self.training.orders)
        return Answerer(self.version, self._explainer, adviser)


def _copy(data: bytes) -> Model:
    document = model_file.decode(data, "the copy")
    return Model(document.model, document.held_out, document.training_summary)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. One that is damaged, or from a newer loantree, is refused."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    return Model.from_json(data, str(path))
