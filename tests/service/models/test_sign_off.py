import pytest

from loantree_service.models import retraining
from loantree_service.models.sign_off import SecondPersonError, Submission
from loantree_service.store import cache
from tests.conftest import DATA
from tests.service.lending import small_model

ADA, BO, CY = "Ada Byron (console link)", "Bo (key 0123abcd)", "Cy (console link)"
POLICY = """
outcome = { column = "approved", approve = [1] }
tree = { method = "cart", max_depth = %d }
inputs.income.reason = "%s"
"""


@pytest.fixture
def registry(services, monkeypatch):
    """A second person is required."""
    monkeypatch.setattr(cache, "MAX_AGE", 0)
    services.registry.require_second_person(True, BO, "policy")
    return services.registry


def submit(registry, income=6, draft="d1"):
    """Cy built it, and Ada submitted it."""
    model = small_model(income)
    registry.submit(model, ADA, Submission(model.version, "look", (CY,), draft), [])
    return model.version


def test_only_an_admin_who_is_named_and_no_author_makes_a_version_live(registry, live_model):
    version = submit(registry)
    authors = [
        ADA,
        CY,
        "ada.byron (key 89abcdef)",
        "ADA  BYRÓN (console link)",
        "cy (command line)",
    ]
    nameless = ["root (command line)", "admin (key 89abcdef)", "first run (console link)"]
    for by in authors + nameless:
        with pytest.raises(SecondPersonError, match="is one of" if by in authors else "could be"):
            registry.promote(version, by)
    assert registry.live_version() == live_model.version
    registry.promote(version, BO, "agreed")
    own = registry.sign_offs().of(version)
    assert (own.builders, own.submitted.by, own.approved[1:]) == ([CY, ADA], ADA, (BO, "agreed"))
    assert registry.sign_offs().awaiting == []


def test_an_author_may_roll_back_but_not_undo_a_rollback(registry, live_model):
    registry.promote(version := submit(registry), BO)
    assert registry.rollback(ADA) == live_model.version
    with pytest.raises(SecondPersonError):
        registry.promote(version, ADA)


def test_turning_the_rule_off_frees_no_waiting_version_nor_its_drafts_next(registry):
    waiting = submit(registry)
    registry.require_second_person(False, ADA)
    for version in (waiting, submit(registry, 7)):
        with pytest.raises(SecondPersonError):
            registry.promote(version, ADA)
    registry.promote(submit(registry, 8, "d2"), ADA)
    assert [one[1:] for one in registry.sign_offs().changes] == [
        (BO, "policy", True),
        (ADA, "", False),
    ]


def test_a_version_awaits_until_it_is_replaced_or_sent_back(registry):
    submit(registry)
    versions = [submit(registry, 7), submit(registry, 8, "d2")]
    assert [one.version for one in registry.sign_offs().awaiting] == versions
    registry.send_back(versions[0], BO, "too strict")
    assert [one.version for one in registry.sign_offs().awaiting] == versions[1:]


def test_serving_a_new_file_holds_it_once(registry, live_model):
    for _ in range(2):
        assert not registry.adopt(small_model(6), "root (command line)")
    assert registry.live_version() == live_model.version
    assert [len(one.submissions) for one in registry.sign_offs().awaiting] == [1]


@pytest.fixture
def policy(tmp_path):
    def write(depth=2, reason="Pay"):
        (tmp_path / "policy.toml").write_text(POLICY % (depth, reason))
        return tmp_path / "policy.toml"

    return write


def test_no_command_makes_its_own_version_live_or_records_with_it(
    cli, empty_services, policy, tmp_path
):
    registry, file, saved = empty_services.registry, DATA / "applicants.csv", tmp_path / "m.json"
    cli("retrain", file, "--policy", policy())
    first = registry.live_version()
    assert "is required" in cli("models", "second-person", "on").stdout
    cli("retrain")  # which gives the live version again

    small_model().save(saved)
    added = cli("models", "add", saved).stdout.strip()
    assert "--key" in cli("models", "promote", added, status=1).stderr
    assert "never been live" in cli("score", saved, file, "--record", status=1).stderr
    assert "second person" in cli("models", "reword", policy(reason="Income"), status=3).stderr
    assert "second person" in cli("retrain", "--policy", policy(depth=3), status=3).stderr
    assert (registry.live_version(), list(empty_services.records.scan())) == (first, [])

    held, keys = registry.list()[-1].version, empty_services.keys
    cli("models", "promote", held, "--key", keys.create("analyst", "Bo"), status=2)
    cli("models", "promote", held, "--key", keys.create("admin"), status=1)
    cli("models", "promote", held, "--key", keys.create("admin", "Bo"), "--note", "agreed")
    built, submitted, approved = cli("models", "who", held).stdout.splitlines()
    assert "(command line)" in built
    assert submitted.startswith("Submitted by ")
    assert approved.startswith("Approved by Bo (key ")
    cli("audit", "verify")


@pytest.mark.parametrize("during", ["train_and_measure", "assess"])
def test_of_two_first_trainings_the_later_is_compared_with_the_earlier(
    cli, empty_services, policy, monkeypatch, during
):
    registry, step = empty_services.registry, getattr(retraining, during)

    def overtaken(*arguments):
        found = step(*arguments)
        registry.adopt(small_model(), "other")
        return found

    monkeypatch.setattr(retraining, during, overtaken)
    printed = cli("retrain", DATA / "applicants.csv", "--policy", policy()).stdout
    assert f"From the live version {small_model().version}" in printed
    assert [one.by == "other" for one in registry.history()] == [True, False]
