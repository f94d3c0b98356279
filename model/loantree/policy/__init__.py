"""The lender's policy: what it may say, how it is read, and how it is checked."""

from loantree.policy.input_specs import InputSpec, Source
from loantree.policy.lender import Agency, AgencyKey
from loantree.policy.loading import load_policy, policy_from, policy_in
from loantree.policy.product import check_product
from loantree.policy.section import DateOrder, toml_key
from loantree.policy.sections import RULE_TABLES, Outcome, Policy

__all__ = [
    "RULE_TABLES",
    "Agency",
    "AgencyKey",
    "DateOrder",
    "InputSpec",
    "Outcome",
    "Policy",
    "Source",
    "check_product",
    "load_policy",
    "policy_from",
    "policy_in",
    "toml_key",
]
