"""What was typed into a console form but not recorded, kept so that any replica can show it again.

These forms are outside the chain. Each is encrypted with a secret that only its browser keeps, so
neither the store nor a backup gives up a name that was searched for or an applicant who was tried.
"""

import secrets
from base64 import urlsafe_b64encode
from datetime import timedelta
from hashlib import sha256

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy import delete, select

from loantree_service.store import clock
from loantree_service.store.database import Database
from loantree_service.store.tables import unsent_forms

KEPT_HOURS = 24
MOST_A_SESSION = 100  # a browser's Back button goes no further than 50 pages


class UnsentForm(msgspec.Struct, frozen=True):
    """The `fields` of one post to the endpoint `form`, and why nothing was recorded.

    `faults` are by the use case's names for the fields. `conflict` is a refusal of the whole form.
    `interrupted` is for a post that came after its session had ended. One whose job is still
    running has the address `then`, to go to when that is done.
    """

    form: str
    fields: list[tuple[str, str]]
    faults: dict[str, str] = {}
    conflict: str | None = None
    interrupted: bool = False
    then: str | None = None


class UnsentForms:
    def __init__(self, database: Database) -> None:
        self._database = database

    def keep(self, form: UnsentForm, secret: str, session: int) -> str:
        """Returns the form's id, which says nothing of what it holds."""
        form_id, body = secrets.token_hex(16), _cipher(secret).encrypt(msgspec.json.encode(form))
        newest = (
            select(unsent_forms.c.id).filter_by(session=session).order_by(unsent_forms.c.at.desc())
        )
        surplus = unsent_forms.c.id.in_(newest.offset(MOST_A_SESSION - 1))
        with self._database.writing() as transaction:
            transaction.connection.execute(
                delete(unsent_forms).where(unsent_forms.c.at < _oldest())
            )
            transaction.connection.execute(delete(unsent_forms).where(surplus))
            transaction.insert(unsent_forms, [(form_id, session, clock.stamp(clock.now()), body)])
        return form_id

    def get(self, form_id: str, secret: str) -> UnsentForm | None:
        """None if it is no longer kept, or was kept under another secret."""
        if not form_id.isalnum():
            return None
        kept = select(unsent_forms.c.body).where(
            unsent_forms.c.id == form_id, unsent_forms.c.at >= _oldest()
        )
        with self._database.reading() as connection:
            body = connection.scalar(kept)
        try:
            return msgspec.json.decode(_cipher(secret).decrypt(body or b""), type=UnsentForm)
        except InvalidToken:
            return None


def _oldest() -> str:
    return clock.stamp(clock.now() - timedelta(hours=KEPT_HOURS))


def _cipher(secret: str) -> Fernet:
    return Fernet(urlsafe_b64encode(sha256(secret.encode()).digest()))
