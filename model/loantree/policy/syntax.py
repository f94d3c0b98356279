"""A TOML syntax error in a lender's terms: the line, and the usual fix."""

import re
import tomllib

_FIXES = {
    r"[\u2018\u2019\u201c\u201d]": 'use straight quotes ("), not curly ones',
    r"=\s*-?[\d.]+\s*%": "write no %: a share is 0.7 for 70%, and an input in % takes 70",
    r"=\s*-?[$€£]": "write the number with no currency sign",
    r"=\s*-?\d+,\d": "write numbers with no comma: 1000 or 1_000, and 0.7 for a decimal",
    r"=\s*-?\.\d": "write a 0 before the point: 0.7",
    r"=\s*(True|TRUE|False|FALSE)\b": "write true or false in lower case",
    r"^\s*\[+\w+\.[^\"'\]]*[^\w.\"'\]-]": 'put the name in quotes: [inputs."Monthly Debt"]',
    r"^[^\"]*(\"[^\"]*\"[^\"]*)*\"[^\"]*$": "close the quotes",
    r"=\s*\[?\s*(?!true\b|false\b)[^\W\d]": 'put text in quotes: "like this"',
    r"^\s*[\w-]+\s*:": "write key = value, with = and no colon",
}


def syntax_problem(text: str, error: tomllib.TOMLDecodeError) -> str:
    place = re.search(r"\(at line (\d+), column \d+\)", str(error))
    if not place:
        return f"{error}; a quote or bracket may be left open"
    line = text.split("\n")[int(place[1]) - 1].strip()[:200]
    if re.match("Cannot (overwrite|declare)", str(error)):
        fixes = ["state it only once"]
    else:
        fixes = [fix for pattern, fix in _FIXES.items() if re.search(pattern, line)]
    return "\n".join([str(error), f"  {line}", *(f"To fix it, {fix}." for fix in fixes[:1])])
