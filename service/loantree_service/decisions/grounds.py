"""What a reviewer may not give as the reason for a decline (12 CFR 1002.6 and 1002.9(b)(2))."""

from loantree.screening.words import Phrases, words_of

_PROHIBITED = {
    "sex": "sex gender female male woman transgender gay lesbian",
    "race or national origin": "racial ethnic ethnicity hispanic nationality national_origin "
    "applicant_s_race because_of_race",
    "religion": "religion religious muslim jewish christian catholic hindu",
    "marital status": "marital married unmarried divorced widow widowed widower single_mother "
    "single_father single_parent",
    "childbearing": "pregnant pregnancy maternity childbearing",
    "public assistance": "public_assistance welfare food_stamps",
    "health": "disabled disability handicapped illness",
    "age": "elderly applicant_too_old old_age",
}
_BASES = {basis: Phrases(words) for basis, words in _PROHIBITED.items()}
_VAGUE = Phrases(
    "internal_standards internal_policy internal_policies qualifying_score credit_scoring_system"
)
_UNVERIFIED = Phrases("verify verified unverified unverifiable")


def objection_to(reason: str) -> str | None:
    """Only words are looked for. Any income, whatever its source, may be unverified."""
    words = words_of(reason)
    if _VAGUE.found(words):
        return "Name the factor itself: the lender's standards or scoring are not a reason."
    named = [basis for basis, phrases in _BASES.items() if phrases.found(words)]
    named += ["age"] * (words in (("too", "old"), ("applicant", "is", "too", "old")))
    if named and not _UNVERIFIED.found(words):
        return f"This refers to {named[0]}, which may not be a ground for a decline."
    return None
