"""The live model of each product, and which of them a request means."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from loantree import Finding, Model
from loantree_service.cases.products import UNNAMED, offer, spelling
from loantree_service.errors import InvalidRequestError, UnavailableError


@dataclass(frozen=True, eq=False)
class Live:
    """A product's live model, and the column names that any version of that product knows."""

    model: Model
    known: frozenset[str]
    product: str = UNNAMED

    def application(self, applicant: Mapping[str, Any]) -> dict[str, Any]:
        """The request that has this model decide `applicant`."""
        return ({"product": self.product} if self.product else {}) | {"applicant": applicant}


@dataclass(frozen=True, eq=False)
class Lineup:
    """What was live at one moment. `versions` and `known` are by product, in order of name.

    `products` has the product of every version, live or not.

    A model is loaded when it is first asked for, so one that cannot be loaded stops no other.
    """

    versions: Mapping[str, str]
    known: Mapping[str, frozenset[str]]
    products: Mapping[str, str]
    load: Callable[[str], Model]
    _chosen: dict[str | None, Live] = field(default_factory=dict)

    @property
    def named(self) -> list[str]:
        return [product for product in self.versions if product]

    @property
    def default(self) -> str | None:
        """For a request that names no product: the unnamed one, else the only one."""
        return min(self.versions) if UNNAMED in self.versions or len(self.versions) == 1 else None

    @property
    def is_first_run(self) -> bool:
        """Whether nothing is live but made-up samples."""
        return all(self.choose(product).model.policy.sample for product in self.versions)

    def product(self, asked: str | None = None) -> str:
        """The live product that is meant. Raises InvalidRequestError, which lists them."""
        if not self.versions:
            raise UnavailableError(
                "no model is live", "train one, then `loantree serve MODEL.json`"
            )
        if (name := self.default if asked is None else spelling(asked, self.versions)) is not None:
            return name
        if asked is None:
            fault = "Several are live."
        elif not asked.strip():
            fault = "Every live model has one."
        elif spelling(asked, self.known) is None:
            fault = f"There is none called {asked[:50]!r}."
        else:
            fault = f"{asked.strip()!r} has no live model."
        raise InvalidRequestError({"product": f"{fault} {offer(self.versions)}"})

    def choose(self, asked: str | None = None) -> Live:
        if live := self._chosen.get(asked):
            return live
        name = self.product(asked)
        if name not in self._chosen:
            self._chosen[name] = Live(self.load(self.versions[name]), self.known[name], name)
        if asked is None:  # other spellings of a name are not kept, as there is no end to them
            self._chosen[None] = self._chosen[name]
        return self._chosen[name]

    def least_made_up(self) -> Model:
        """For a page about every product, which is marked as a sample only if they all are."""
        return min((live.model for live in self.all()), key=lambda model: model.policy.sample)

    def all(self) -> list[Live]:
        """Raises UnavailableError if there is none."""
        return [self.choose(product) for product in self.versions] or [self.choose()]

    def on_joining(self, product: str) -> Iterator[Finding]:
        """What the lender should know when `product` has just gone live for the first time."""
        others = [live for live in self.all() if live.product != product]
        if self.default is None and len(others) == 1:
            lack = "Two products are live, so each request must now name its `product`."
            yield Finding("products_to_name", lack)
        elif product == UNNAMED and len(others) == 1:
            moved = f"Requests that name no product now go here, and not to {others[0].product}."
            yield Finding("default_moved", moved)
        for live in others:
            version = {"version": live.model.version}
            if live.product == UNNAMED:
                what = "the sample" if live.model.policy.sample else "version"
                text = f"Requests that name no product still go to {what} {live.model.version}."
                yield Finding("still_live", text, version)
            elif live.model.policy.sample and not self.choose(product).model.policy.sample:
                yield Finding("still_live", f"The sample {live.product} is still live.", version)
