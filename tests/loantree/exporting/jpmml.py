"""The independent evaluator. It starts Java in the calling process, which then cannot fork."""


def evaluate(pmml, frame):
    from jpmml_evaluator import make_evaluator

    found = make_evaluator(pmml.encode(), backend="jpype").evaluateAll(frame, parallelism=1)
    assert "errors" not in found, found["errors"].dropna().iloc[0]
    return found.astype(object).where(found.notna(), None).to_dict("list")
