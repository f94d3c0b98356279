from loantree.outline import read_outline, with_comments_of

OLD = """\
# Ours

#: printed
# above the first
income < 3 -> declined  # the floor  #: printed
otherwise  #: printed # appended
    purpose in {"a # b"} -> referred  # lost branch
    otherwise -> approved
# last
count afresh  #: printed
"""


def test_only_a_persons_comments_are_carried_and_each_stays_by_its_line():
    new = "#: guide\n\nincome < 4 -> declined\notherwise -> approved  #: note\n"
    carried = with_comments_of(OLD, new)
    assert carried.splitlines() == [
        "# Ours",
        "#: guide",
        "",
        "# above the first",
        "income < 4 -> declined  # the floor",
        "otherwise -> approved  # appended  #: note",
        "# lost branch",
        "# last",
    ]
    assert [line.text for line in read_outline(carried).lines] == ["income < 4", "otherwise"]
    assert with_comments_of(carried, new) == carried
