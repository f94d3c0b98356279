from click.testing import CliRunner

from loantree_service.cli import main


def test_absent_inputs_are_listed_once_with_the_way_to_write_a_blank(sample_model, tmp_path):
    sample_model.save(tmp_path / "model.json")
    result = CliRunner().invoke(main, ["decide", str(tmp_path / "model.json"), "incme=5"])
    assert result.exit_code == 1
    assert result.stderr.splitlines() == [
        "Error: incme: is not an input of this model; did you mean 'income'?",
        "Required, but not given: income, years",
        "To say that an input is not known, write it with no value: income=",
    ]
