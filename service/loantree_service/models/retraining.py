"""Training the next version. It goes live by itself, unless there is cause to hold it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from loantree import Finding, LoantreeError, Message, Model, OutlineError, PolicyError
from loantree.dataset import Dataset
from loantree.outline import to_outline
from loantree.policy import Policy, policy_from, policy_in
from loantree.training import (
    AucComparison,
    OutOfFold,
    Overview,
    TrainingRows,
    build,
    has_only_new_rules,
    has_outcome_of,
    open_dataset,
    train_and_measure,
)
from loantree_service.cases.products import UNNAMED, spelling
from loantree_service.cases.records import Records
from loantree_service.errors import StaleError
from loantree_service.letters import readiness
from loantree_service.models.comparing import Comparison
from loantree_service.models.holding import Assessment, assess
from loantree_service.models.registry import Registry
from loantree_service.models.sign_off import SECOND_PERSON, SecondPersonError, Submission

_TRIES = 3  # at going live, while others change what is live


class Recipe(msgspec.Struct, frozen=True):
    """The file to train on, and `loantree.train`'s keywords. Paths are absolute.

    With no file, the model is built from the policy alone.
    """

    data: str
    settings: dict[str, Any]


def next_recipe(
    registry: Registry,
    data: Path | None,
    settings: dict[str, Any],
    otherwise: tuple[Path, Path] | None,
    product: str | None = None,
) -> Recipe:
    """Whatever is not given is the live model's, except that a sample's policy fits only its file.

    That is the model of the given policy's product, or else of `product`.
    `otherwise` is the sample's file and policy, to fall back on while no model is live.
    """
    given = {key: value for key, value in settings.items() if value not in (None, (), {})}
    if "policy" in given:
        given["policy"] = str(Path(given["policy"]).absolute())
    own_policy = bool(given.keys() & {"policy", "target"})
    file = str(data.absolute()) if data else ""
    if own_policy and product is None:
        name = _product_trained(registry, Recipe(file, given))
    else:
        name = _product_asked(registry, product, may_be_new=own_policy)
    last, sample = _last_recipe(registry, name, otherwise)
    file, built = file or last.data, _is_built(registry, name)
    if not (file or built):
        lack, live = "name the file to train on", registry.live_version(name)
        if live and "policy_text" in registry.provenance(live):
            lack = (
                f"the live version, {live}, has its policy from the workbench, and an uploaded "
                f"file stays with its draft. Change it there, or keep its policy and {lack}"
            )
        raise LoantreeError(Finding("no_training_file", lack))
    if sample and not (built or own_policy or _same_file(file, last.data)):
        lack = f"{data} needs a policy of its own"
        raise LoantreeError(Finding("policy_needed", lack, {"data": data}))
    recipe = Recipe(file, given if own_policy else last.settings | given)
    stated = policy_from(**recipe.settings)
    meant = {registry.product_for(stated), _product_trained(registry, recipe)}
    if spelling(name, meant) is None and registry.lineup().versions:
        said, asked = (repr(one) if one else "no product" for one in (stated.product, name))
        raise LoantreeError(Finding("other_product", f"the policy names {said}, and not {asked}"))
    return recipe


def _is_built(registry: Registry, product: str) -> bool:
    """Such a model's policy is also that of its first tree."""
    version = registry.live_version(product)
    return version is not None and not registry.get(version).has_data


def _product_asked(registry: Registry, asked: str | None, may_be_new: bool) -> str:
    """Nobody means a sample while a real model is live."""
    lineup = registry.lineup()
    if asked is not None:
        return spelling(asked, lineup.known) or asked if may_be_new else lineup.product(asked)
    live = lineup.all() if lineup.versions else []
    names = [one.product for one in [one for one in live if not one.model.policy.sample] or live]
    if len(names) > 1 and UNNAMED not in names:
        lack = f"say which product to train ({', '.join(names)})"
        raise LoantreeError(Finding("product_needed", lack))
    return min(names, default=UNNAMED)


def _product_trained(registry: Registry, recipe: Recipe) -> str:
    """That of the policy, unless the lender has just written a first name into the unnamed one's.

    The same two files are then trained again, so it is no second product.
    """
    product = registry.product_for(policy_from(**recipe.settings))
    if product in registry.products():
        return product
    last, _ = _last_recipe(registry, UNNAMED, None)
    same_policy = _same_file(recipe.settings.get("policy"), last.settings.get("policy"))
    return UNNAMED if same_policy and _same_file(recipe.data or last.data, last.data) else product


def _same_file(*paths: object) -> bool:
    places = {Path(one).resolve() if one and isinstance(one, str) else None for one in paths}
    return len(places) == 1 and None not in places


def _last_recipe(
    registry: Registry, product: str, otherwise: tuple[Path, Path] | None
) -> tuple[Recipe, bool]:
    """With whether it is a sample's."""
    versions = [version for version in registry.list() if version.live]
    live = next((version for version in versions if version.product == product), None)
    if live is None:
        paths = [str(path.absolute()) for path in otherwise or () if not versions]
        return (Recipe(paths[0], {"policy": paths[1]}) if paths else Recipe("", {})), True
    policy = registry.get(live.version).policy
    if "recipe" in live.provenance:
        return msgspec.convert(live.provenance["recipe"], Recipe), policy.sample
    # A model file or a draft gave it, so its policy is known but not where its data is.
    return Recipe("", {"policy": msgspec.to_builtins(policy)}), policy.sample


class Retrained(NamedTuple):
    """`overview` is None when no tree was trained. With no `holds`, the model is now live.

    The rest are as in an `Assessment`.
    """

    model: Model
    overview: Overview | None
    comparison: Comparison | None
    new_rows: AucComparison | None
    holds: list[Message]


def retrain(
    registry: Registry,
    records: Records,
    recipe: Recipe,
    by: str,
    progress: Callable[[Message], None],
    *,
    fresh: bool = False,
) -> Retrained:
    """Train and register a version, and promote it unless something holds it."""
    policy, product = policy_from(**recipe.settings), _product_trained(registry, recipe)
    live = registry.get(version) if (version := registry.live_version(product)) else None
    provenance: dict[str, Any] = {"recipe": recipe}
    if live and (text := _workbench_text(registry, live, recipe)):
        progress(f"Using the policy of version {live.version}, as written in the workbench.")
        provenance["policy_text"] = text
    if not recipe.data:
        registry.register(built := _rebuilt(policy, None if fresh else live), by, provenance)
        found = _hold_or_promote(registry, records, built, by)
        return Retrained(built, None, found.comparison, None, found.holds)
    progress(f"Training on {recipe.data}.")
    start, dataset = _start(None if fresh else live, policy, recipe, progress)
    for line in dataset.summary:
        progress(line)
    if live and not fresh and (model := _only_reworded(live, dataset)):
        progress("Only wording has changed, so the tree is kept.")
        unseen = overview = None
    else:
        model, unseen, overview = train_and_measure(dataset, progress, start)
    rows = TrainingRows.of(dataset)
    if (named := registry.product_for(policy)) != product:
        registry.rename(product, named, by)
        progress(f"Every version and record that had no product is now of {named}.")
    registry.register(model, by, provenance | {"hashed": rows.columns}, rows.keys)
    trained_on = dataset if unseen else None
    found = _hold_or_promote(registry, records, model, by, trained_on, None if start else unseen)
    return Retrained(model, overview, found.comparison, found.new_rows, found.holds)


def _workbench_text(registry: Registry, live: Model, recipe: Recipe) -> str | None:
    """The live version's policy with its comments, if the recipe has that policy unchanged."""
    text: str | None = registry.provenance(live.version).get("policy_text")
    if not (text and isinstance(recipe.settings.get("policy"), dict)):
        return None
    return text if policy_from(**recipe.settings) in (live.policy, policy_in(text)) else None


def _rebuilt(policy: Policy, live: Model | None) -> Model:
    """The policy's rules, and the tree that was written for the live model."""
    try:
        return build(policy, to_outline(live) if live and live.tree.split else None)
    except OutlineError as error:
        raise PolicyError(
            f"the live model's written tree does not suit this policy. Export it as an outline, "
            f"mend it, and build with that. In {error}"
        ) from None


def _hold_or_promote(
    registry: Registry,
    records: Records,
    model: Model,
    by: str,
    dataset: Dataset | None = None,
    unseen: OutOfFold | None = None,
) -> Assessment:
    """It goes live only in place of the very version that it was compared with."""
    note = "trained" if model.has_data else "built"
    for _ in range(_TRIES):
        if (found := assess(registry, records, model, dataset, unseen)).holds:
            break
        try:
            registry.promote(model.version, by, note, revision=found.revision)
            return found
        except SecondPersonError:
            found.holds.append(SECOND_PERSON)
            break
        except StaleError:
            found.holds.append("the live version kept changing while the two were compared")
    if readiness.objections(model):
        registry.hold(model.version, found.holds, by)
    else:
        registry.submit(model, by, Submission(model.version), found.holds)
    return found


def _start(
    live: Model | None, policy: Policy, recipe: Recipe, progress: Callable[[Message], None]
) -> tuple[Model | None, Dataset]:
    """The live model, unless it has nothing to say of the next one, and the file as it reads it."""
    read = partial(open_dataset, Path(recipe.data), **recipe.settings)
    if live and (cause := _cause_to_start_afresh(live, policy)):
        # Adding a rule never regrows the tree, even one that new rows would.
        other_rules = (policy.rules, policy.tiers) != (live.policy.rules, live.policy.tiers)
        if other_rules and has_outcome_of(live, policy):
            with suppress(LoantreeError):
                if has_only_new_rules(live, dataset := read(start=live)):
                    return live, dataset
        progress(f"Growing a fresh tree, because {cause}.")
        live = None
    return live, read(start=live)


def _cause_to_start_afresh(live: Model, policy: Policy) -> str | None:
    if not live.has_data:
        return None if live.tree.split else "the live model has only rules"
    if live.policy.sample:
        return "the live model is a sample"
    if policy.tree.method == "cart" and not live.tree.pinned:
        return "the method is cart"
    return None if has_outcome_of(live, policy) else "the live model learned another outcome"


def _only_reworded(live: Model, dataset: Dataset) -> Model | None:
    """The live tree in the new policy's words, if those are all that changed."""
    trained_on = live.training.fingerprint, live.training.columns
    same_rows = trained_on == (dataset.fingerprint, dataset.names)
    with suppress(PolicyError):
        model = live.reworded(dataset.policy)
        if same_rows and model.policy == dataset.policy != live.policy:
            return model
    return None
