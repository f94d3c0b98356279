"""What can go wrong in the service. `api/problems.py` gives each its HTTP status."""

from collections.abc import Mapping

from loantree.errors import LoantreeError


class MalformedError(LoantreeError):
    """A request that is not JSON."""


class InvalidRequestError(LoantreeError):
    """A request that does not fit its schema. `fields` maps each bad field to what is wrong."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        super().__init__(dict(fields))
        self.fields = dict(fields)

    def __str__(self) -> str:
        return "; ".join(f"{name}: {problem}" for name, problem in self.fields.items())


class KeyReusedError(InvalidRequestError):
    def __init__(self) -> None:
        super().__init__(
            {"Idempotency-Key": "Already used for a different request; send a new key."}
        )


class NotFoundError(LoantreeError):
    """No such decision, model version or key."""


class ConflictError(LoantreeError):
    """A change that the present state does not allow."""


class UnavailableError(LoantreeError):
    """The store is full or out of reach, or no model is live. Trying again later may work."""
