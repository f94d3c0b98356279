"""Files that earlier releases wrote still open whole. Each folder is from the made-up loan book."""

import json
import shutil
from pathlib import Path

import pytest

import loantree
from loantree.policy import policy_in
from loantree_service.app import create_app
from loantree_service.cases.search import Search
from loantree_service.decisions.auditing import replay
from loantree_service.jobs.files import Files
from loantree_service.store.chain import verify_chain
from loantree_service.wiring import Services, Settings
from loantree_service.workbench.drafts import Drafts

RELEASES = sorted(Path(__file__).parent.glob("format-*"))


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_released_model_keeps_its_version_and_its_store_replays(folder, tmp_path):
    model = loantree.load(folder / "model.json")
    assert model.version == json.loads((folder / "model.json").read_text())["version"]
    shutil.copy(folder / "loantree.db", tmp_path)
    with Services(Settings(tmp_path)) as services:
        assert services.registry.live().model.content == model.content
        assert [fault for _, fault in replay(services.records, services.registry)] == [[]] * 40
        (notified,) = services.records.scan(having="notice")
        assert notified in services.records.search(Search(name="Ann Lee")).cases
        assert verify_chain(services.database).faults == []
        headers = {"Authorization": f"Bearer {services.keys.create('admin')}"}
        client = create_app(services).test_client()
        letter = client.get(f"/v1/decisions/{notified.id}/letter?format=text", headers=headers)
        assert (letter.headers["Letter-Status"], "Ann Lee" in letter.text) == ("issued", True)


def test_a_released_store_keeps_its_products_loans_approvals_and_drafts(tmp_path):
    shutil.copy(RELEASES[-1] / "loantree.db", tmp_path)
    with Services(Settings(tmp_path)) as services:
        auto = services.registry.live("auto").model
        assert auto.decide(auto.example()).decision == "approved"
        assert services.registry.sign_offs().of(auto.version).authors == ["Ada"]
        assert [case.state for case in services.records.scan(having="booking")] == ["booked"]
        (draft,) = Drafts(services.database).all()
        files = Files(services.database)
        (tmp_path / "a.csv").write_bytes(b"".join(files.content(files.get(draft.source.file))))
        policy = policy_in(draft.source.policy)
        model = loantree.train(tmp_path / "a.csv", policy=policy, tree=draft.source.outline)
        assert (model.n_leaves, draft.last.by, draft.last.number) == (2, "Ada", 2)
