"""The reasons on Regulation B's sample form C-1, in its words and its order."""

from loantree.compliance.lexicon import Phrases, words_of

STANDARD_REASONS: dict[str, int] = {
    "Credit application incomplete": 7,
    "Insufficient number of credit references provided": 3,
    "Unacceptable type of credit references provided": 3,
    "Unable to verify credit references": 6,
    "Temporary or irregular employment": 2,
    "Unable to verify employment": 6,
    "Length of employment": 2,
    "Income insufficient for amount of credit requested": 1,
    "Excessive obligations in relation to income": 1,
    "Unable to verify income": 6,
    "Length of residence": 9,
    "Temporary residence": 9,
    "Unable to verify residence": 6,
    "No credit file": 3,
    "Limited credit experience": 3,
    "Poor credit performance with us": 3,
    "Delinquent past or present credit obligations with others": 3,
    "Collection action or judgment": 3,
    "Garnishment or attachment": 3,
    "Foreclosure or repossession": 3,
    "Bankruptcy": 3,
    "Number of recent inquiries on credit bureau report": 3,
    "Value or type of collateral not sufficient": 4,
}
"""Each reason with its HMDA denial code."""

_HINTS: dict[tuple[str | None, str], str] = {
    ("Bankruptcy", "high"): "bankruptcy bankruptcies bankrupt",
    ("Foreclosure or repossession", "high"): "foreclosure foreclosures repossession repossessions",
    ("Garnishment or attachment", "high"): "garnishment garnishments",
    ("Collection action or judgment", "high"): "collection collections judgment judgments",
    ("Number of recent inquiries on credit bureau report", "high"): (
        "inq inqs ninq inquiry inquiries enquiries"
    ),
    ("Delinquent past or present credit obligations with others", "high"): (
        "late past_due delq delinq delinquent delinquency delinquencies derog derogatory"
    ),
    ("Excessive obligations in relation to income", "high"): (
        "dti debtinc debt_ratio debt|payment_to_income"
    ),
    (None, "high"): "monthly_debt|debts|obligations",  # a sum of money says nothing of income
    ("Value or type of collateral not sufficient", "high"): "ltv cltv loan_to_value",
    ("Value or type of collateral not sufficient", "low"): "collateral property|vehicle|home_value",
    ("Income insufficient for amount of credit requested", "low"): "income inc salary wages",
    ("Length of employment", "low"): "emp_length at|current_job employment yoj",
    ("Length of residence", "low"): "residence at_address",
    ("Limited credit experience", "low"): "credit_history cred_hist on|in_file oldest_trade",
}
_SINCE, _NO_FILE = Phrases("since msince never"), Phrases("no_credit|bureau")
_RELATIVE = Phrases("to per percent pct ratio share of_income")


def suggested_reason(about: str, side: str) -> str | None:
    """The standard reason that an input's name, or a code's meaning, hints at, to be confirmed."""
    if side in ("code", "blank"):
        return "No credit file" if _NO_FILE.found(words_of(about)) else None
    reason, adverse = _hinted(about)
    return reason if side == adverse else None


def is_perverse(about: str, side: str) -> bool:
    """Whether it would fault what lenders usually favor, as in "Income is too high"."""
    return {side, _hinted(about)[1]} == {"low", "high"}


def _hinted(about: str) -> tuple[str | None, str | None]:
    """A late payment counts against when there are many, and when the time since one is short."""
    words = words_of(about)
    named = (key for key, hints in _HINTS.items() if Phrases(hints).found(words))
    reason, adverse = next(named, (None, None))
    if adverse == "high" and _SINCE.found(words):
        return reason, "low"
    return (None, None) if adverse == "low" and _RELATIVE.found(words) else (reason, adverse)
