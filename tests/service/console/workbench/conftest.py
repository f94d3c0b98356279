from io import BytesIO
from pathlib import Path

import pytest

from loantree_service.access.sessions import Holder
from loantree_service.jobs.files import Files
from loantree_service.workbench.drafts import Drafts, Edit, Source

DATA = Path(__file__).parents[4] / "data"
ADA = Holder("Ada", "analyst", "Ada")


@pytest.fixture
def drafts(services):
    return Drafts(services.database)


@pytest.fixture
def new_draft(services, drafts):
    """Makes a draft from a policy, a file and an outline: each a sample's name, or else bytes."""

    def make(policy, file=b"", outline=b""):
        policy, file, outline = (
            (DATA / one).read_bytes() if isinstance(one, str) else one
            for one in (policy, file, outline)
        )
        draft = drafts.create("Personal loans", Source(), "Started", ADA)
        stored = (
            Files(services.database).add(draft.id, "loans.csv", BytesIO(file)) if file else None
        )
        source = Source(policy.decode(), outline.decode(), stored.id if stored else "")
        return drafts.save(Edit(draft.id, 1, "first", ADA), source, "Filled it in")

    return make
