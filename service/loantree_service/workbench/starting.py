"""Starting a draft: from a file, from a version, or from nothing but rules."""

import io
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import replace

import loantree
from loantree import FieldsError, LoantreeError, Model, PolicyError
from loantree.outline import read_outline, to_outline, with_comments_of
from loantree.policy import check_product, policy_in
from loantree_service.access.sessions import Holder
from loantree_service.errors import NotFoundError
from loantree_service.jobs.files import Files, StoredFile
from loantree_service.models.registry import Version
from loantree_service.wiring import Services
from loantree_service.workbench.drafts import Draft, Drafts, Edit, Source
from loantree_service.workbench.policy_text import with_values

MAX_TEXT_BYTES = 2 * 10**6
_RULES_ONLY = "# A loantree policy, begun with no data. Its rules decide.\n"
_MAY_BE_EMPTY = {"data", "tree", "cutoff", "lender", "letters", "pricing"}


class Upload(NamedTuple):
    name: str
    content: IO[bytes]


def start(
    services: Services,
    by: Holder,
    name: str,
    source: Source,
    what: str,
    file: Upload | None = None,
    base: str | None = None,
) -> Draft:
    """The draft comes before its file, so that no file is ever kept without one."""
    drafts = Drafts(services.database)
    if not base:
        source = replace(source, policy=_with_lender(services, source.policy))
    if not file:
        return drafts.create(name, source, what, by, base)
    draft = drafts.create(name or file.name.partition(".")[0], Source(), what, by, base)
    stored = Files(services.database).add(draft.id, *file)
    source = Source(source.policy, source.outline, stored.id)
    return drafts.save(Edit(draft.id, 1, "", by), source, f"Added the file {stored.name}")


def _with_lender(services: Services, text: str) -> str:
    """Unless it names its own, a policy gets the lender of the newest live model that is real."""
    stated, registry = tomllib.loads(text), services.registry
    live = sorted((one for one in registry.list() if one.live), key=lambda one: one.registered_at)
    policies = [registry.get(one.version).policy for one in live]
    lenders = [one.lender for one in policies if not one.sample and one.lender and one.lender.name]
    if stated.get("lender") or stated.get("sample") or not lenders:
        return text
    return with_values(text, {("lender",): msgspec.to_builtins(lenders[-1])})


def written(policy: Upload | None, outline: Upload | None) -> Source:
    """From texts that the lender already has. Raises FieldsError, by "policy" or "outline"."""
    texts = {}
    for field, upload, check in (("policy", policy, policy_in), ("outline", outline, read_outline)):
        if upload:
            try:
                check(text := _text_of(upload))
            except LoantreeError as error:
                raise FieldsError({field: str(error)}) from None
            texts[field] = text
    if outline and not policy:
        raise FieldsError({"policy": "an outline needs the policy that goes with it"})
    return Source(**texts)


def _text_of(upload: Upload) -> str:
    if len(content := upload.content.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise PolicyError(f"it is over {MAX_TEXT_BYTES // 10**6} MB; is it the file of loans?")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise PolicyError("it is not UTF-8 text; save it again with that encoding") from None


def checked_product(typed: str) -> str | None:
    """Raises FieldsError, by "product"."""
    try:
        return check_product(name) if (name := " ".join(typed.split())) else None
    except PolicyError as error:
        raise FieldsError({"product": str(error).removeprefix("product: ")}) from None


def of_rules(product: str) -> Source:
    return Source(with_values(_RULES_ONLY, {("product",): checked_product(product)}))


def sample() -> Path | None:
    """The made-up book of loans, which a clone and the container image have, and a wheel lacks."""
    # The image keeps it at the top of its environment, above lib/python3/site-packages.
    for folder in Path(loantree.__file__).parents[2:5:2]:
        if all((folder / "data" / name).is_file() for name in ("book.csv", "make_book.py")):
            return folder / "data" / "book.csv"
    return None


def start_sample(services: Services, by: Holder) -> Draft:
    """It is a product of its own, so that making it live takes no real model's place."""
    if not (path := sample()):
        raise NotFoundError("this install has no sample")
    own = {("product",): "sample", ("profit",): {"gain": 0.1, "loss": 0.4}}
    policy = with_values(path.with_suffix(".toml").read_text("utf-8"), own)
    with path.open("rb") as content:
        what, file = "Started from the made-up sample", Upload(path.name, content)
        return start(services, by, "Sample loans (made up)", Source(policy), what, file)


def file_behind(services: Services, version: Version) -> StoredFile | None:
    """That of the draft which made the version, if it is still kept."""
    with suppress(NotFoundError):
        return Files(services.database).get(version.provenance.get("file", ""))
    return None


def start_from(services: Services, by: Holder, version: Version, with_file: bool) -> Draft:
    """The file is copied, since each goes when its own draft does."""
    model = services.registry.get(version.version)
    policy = version.provenance.get("policy_text") or _policy_text(model, version.provenance)
    policy = with_values(policy, {("product",): version.product} if version.product else {})
    outline = written = version.provenance.get("outline_text", "")
    if model.has_data or (model.tree.split and not written):
        # The earlier draft's outline is of its working rows, and not of the tree that went live.
        outline = with_comments_of(written, to_outline(model))
    file = None
    if with_file and (stored := file_behind(services, version)):
        parts = _Parts(Files(services.database).content(stored))
        file = Upload(stored.name, io.BufferedReader(parts))
    name = f"Next {version.product} model" if version.product else "Next model"
    what = f"Started from version {version.version}"
    return start(services, by, name, Source(policy, outline), what, file, version.version)


def _policy_text(model: Model, provenance: dict[str, Any]) -> str:
    """The model's policy, written into the file that it was trained with, if that is still there.

    So the comments are kept, and neither a flag nor a later edit of that file changes its meaning.
    """
    text, path = "", provenance.get("recipe", {}).get("settings", {}).get("policy")
    if isinstance(path, str) and Path(path).is_file():
        with suppress(OSError, UnicodeError, PolicyError):
            policy_in(found := Path(path).read_text("utf-8-sig"))
            text = found
    tables = msgspec.to_builtins(model.policy)
    tables = {name: table for name, table in tables.items() if table and name != "guessed"}
    stated = tomllib.loads(text)
    if not model.has_data and "outcome" not in stated:
        window = model.policy.outcome.window_months
        tables["outcome"] = {"window_months": window} if window else None
    # A table that may be empty stays, with its comments.
    gone: dict[str, Any] = dict.fromkeys(stated) | {
        name: {} for name in stated.keys() & _MAY_BE_EMPTY
    }
    return with_values(text, {(name,): table for name, table in (gone | tables).items()})


class _Parts(io.RawIOBase):
    """A stored file as a stream."""

    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._rest = parts, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        part = self._rest or next(self._parts, b"")
        size = min(len(buffer), len(part))
        buffer[:size], self._rest = part[:size], part[size:]
        return size
