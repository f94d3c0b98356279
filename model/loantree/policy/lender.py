"""The tables of a policy that say who the lender is, and how its letters read."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, field

from loantree.policy.section import Line, Section, about

Lines: TypeAlias = Annotated[tuple[Line, ...], Meta(max_length=6)]
Prose: TypeAlias = Annotated[str, Meta(min_length=1, max_length=10_000, pattern=r"\S")]
AgencyKey: TypeAlias = Literal["cfpb", "occ", "federal_reserve", "fdic", "ncua", "fca", "ftc"]


class Agency(Section, frozen=True):
    """The federal agency that oversees this lender, where no built-in entry is right."""

    name: Annotated[Line, about("The agency's name.")]
    address: Annotated[Lines, Meta(min_length=1), about("The lines of its address.")]


Agencies: TypeAlias = Annotated[tuple[AgencyKey | Agency, ...], Meta(min_length=1, max_length=4)]


class Lender(Section, frozen=True):
    """Who sends the letters.

    A tree can be grown without this. A letter that needs a part that is not here is refused.
    """

    name: Annotated[Line | None, about("The creditor's name.")] = None
    address: Annotated[Lines, about("Up to six lines.")] = ()
    phone: Annotated[Line | None, about("An optional telephone number.")] = None
    agency: Annotated[
        AgencyKey | Agency | Agencies | None,
        about("Your federal agency: its key, a table of `name` and `address`, or a list of those."),
    ] = None
    state_notice: Annotated[Prose | None, about("A passage to follow the federal notice.")] = None
    signer: Annotated[Line | None, about("The person or team that signs.")] = None


class Wording(Section, frozen=True):
    """The lender's own text for any passage of a letter."""

    greeting: Annotated[Prose | None, about("Opens the letter.")] = None
    correction: Annotated[Prose | None, about("Says which notice this one replaces.")] = None
    denial: Annotated[Prose | None, about("States the action taken.")] = None
    incomplete: Annotated[Prose | None, about("Lists what is needed, and by when.")] = None
    reasons: Annotated[Prose | None, about("Lists the principal reasons.")] = None
    counteroffer: Annotated[Prose | None, about("States the offer, and the date to reply by.")] = (
        None
    )
    would_approve_if: Annotated[
        Prose | None, about("Says what would have changed the decision.")
    ] = None
    credit_report: Annotated[
        Prose | None, about("Names each bureau, and the applicant's rights.")
    ] = None
    credit_score: Annotated[Prose | None, about("Gives the score and its key factors.")] = None
    third_party: Annotated[
        Prose | None, about("States the right to ask about other outside information.")
    ] = None
    closing: Annotated[Prose | None, about("Ends the letter.")] = None
    ecoa: Annotated[Prose | None, about("The Equal Credit Opportunity Act notice.")] = None
    your_score: Annotated[Prose | None, about("Gives the score in a score disclosure.")] = None
    about_scores: Annotated[Prose | None, about("Explains the score's range and percentile.")] = (
        None
    )
    key_factors: Annotated[Prose | None, about("Lists the key factors, for a home loan.")] = None
    no_score: Annotated[Prose | None, about("Says that the bureau had no score.")] = None
    checking_report: Annotated[Prose | None, about("Says how to check a credit report.")] = None
    home_loan: Annotated[Prose | None, about("The notice to a home loan applicant.")] = None


class Templates(Section, frozen=True):
    """The lender's own arrangement of the passages, for each kind of letter."""

    denial: Annotated[Prose | None, about("The passages of a denial.")] = None
    counteroffer: Annotated[
        Prose | None, about("The passages of a denial with a counteroffer.")
    ] = None
    incomplete: Annotated[Prose | None, about("The passages of a notice of incompleteness.")] = None
    score_disclosure: Annotated[Prose | None, about("The passages of a score disclosure.")] = None


class Letters(Section, frozen=True):
    """How the letters read."""

    thresholds: Annotated[
        bool, about("Adds the applicant's figure and the limit to each reason.")
    ] = False
    would_approve_if: Annotated[bool, about("Adds what would have changed the decision.")] = False
    days_to_complete: Annotated[
        int, Meta(ge=1, le=365), about("The days allowed to complete an application.")
    ] = 30
    pricing: Annotated[
        Literal["score_disclosure", "none"] | None,
        about("What an approval is sent. It defaults to the disclosure, given tiers and a score."),
    ] = None
    home_secured: Annotated[bool, about("Gives that disclosure its form for home loans.")] = False
    wording: Wording = field(default_factory=Wording)
    templates: Templates = field(default_factory=Templates)
