"""What to type about each finding. The library and the use cases themselves name no flag."""

import shlex

from loantree import Finding, Message

_REMEDIES = {
    "ambiguous_date": "{text}, with --date-order month-first or --date-order day-first",
    "ambiguous_decimal": "{text}, or with --decimal . or --decimal ,",
    "bad_word_needed": "{text} with --bad",
    "damaged_backup": "{text}. --damaged restores it as it is",
    "forgets_declines": "{text}. If the file does hold such applicants, grow a fresh tree: "
    "`retrain --fresh`, or `train` without --start",
    "in_utf8": "{text}. Give --encoding utf-8",
    "leak": "{text}\n  Or with a flag:  --drop {column}  or  --keep {column}=WHY",
    "no_as_of": "{text} with --as-of.",
    "no_loan_columns": "{text}; --column status=NAME or --column booked=NAME names another",
    "no_outcome": "{text}. Give --target COLUMN with --approve VALUE or --repaid VALUE",
    "no_references": "{text}; --reference COLUMN names another that holds the references",
    "no_training_file": "{text}, as in `loantree retrain loans.csv` or `make train DATA=loans.csv`",
    "not_a_number": "is NaN; give no value if it is not known",
    "not_compared": "{text}, and --protected names others",
    "not_in_encoding": "{text}. Name its encoding with --encoding: Excel's plain CSV on Windows "
    "is cp1252, and its Unicode text is utf-16",
    "not_recorded": "the file was scored without --record, so its decisions have no record",
    "other_product": "{text}. For a new product, give its file and --policy; for a new name, "
    "first run `loantree models rename`",
    "policy_needed": "{text}. Draft one with `loantree init {data} --target COLUMN --repaid VALUE "
    "--out policy.toml`, and pass it as POLICY= (or --policy)",
    "possible_weight": "{text}, or --weight {weight} is given.",
    "product_needed": "{text}, with --product NAME",
    "provisional_cutoff": "{text}, or with --cutoff",
    "rates_as_shares": "{text}, or leave them unread with --column rate=",
    "second_person": "{text}. Another admin approves it under Models in the console, or with a "
    "key in their own name: loantree models promote {version} --key",
    "sheet_needed": "{text}. Choose one with --sheet NAME",
    "sheet_chosen": "{text}; --sheet chooses another.",
    "still_live": "{text}. To stop that: loantree models retire {version}",
    "unknown_loan": "{text}; --skip-unknown passes over loans that were not decided here",
    "unknown_outcome": "{text}; add --bad {word}, --repaid {word} or --running {word}",
    "unstated_weight": "{text}\n  Or with a flag:  --weight {column}  or  --keep {column}=WHY",
    "unsorted_outcomes": "{text}\nor with flags, each of which can be repeated:\n"
    "  --{key} {good} --bad VALUE --ignore VALUE",
}


def with_remedy(message: Message) -> str:
    if not isinstance(message, Finding) or message.code not in _REMEDIES:
        return str(message)
    quoted = {name: shlex.quote(str(value)) for name, value in message.fields.items()}
    return _REMEDIES[message.code].format(text=message.text.removesuffix("."), **quoted)
