import os
import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import pandas as pd
import pytest
from numba.core import caching

import loantree
from loantree.training import growers
from loantree.training.growers import mode
from loantree.training.growers.binned_sample import bin_sample
from loantree.training.growers.kernels import Kernel, kernel
from loantree.training.growers.teacher import boost, fit_teacher
from tests.conftest import DATA
from tests.loantree.training.growers.tables import grown, messy, numeric

NEVER = mode.BreakEven(sys.maxsize, np.inf)


@pytest.fixture
def both_ways(monkeypatch):
    def run(work):
        monkeypatch.setattr(mode, "_break_even", lambda: NEVER)
        for compiled in (False, True):
            monkeypatch.setattr(mode, "compiled", compiled)
            yield work()
            assert mode.compiled == compiled

    return run


def small_book(seed):
    """Some of the messy columns as a frame, and settings of every kind."""
    random = np.random.default_rng(seed)
    columns, good = messy(seed, int(random.integers(30, 160)))
    frame = pd.DataFrame({name: columns[name].numbers for name in ("x0", "x1", "x2", "x3")})
    frame["kind"] = np.array(list("abcde"))[columns["kind"].codes]
    if seed % 4 == 0:  # a rule, with a few exceptions
        good = (frame.x0 > -0.5) & (frame.x2 > -1) ^ (random.random(len(good)) < 0.04)
    frame["good"] = np.asarray(good, int)
    settings = {"target": "good", "approve" if seed % 2 else "repaid": 1}
    if seed % 3 == 0:
        frame["weight"], settings["weight"] = random.lognormal(0, 1, len(good)), "weight"
    if seed % 5 == 4:
        settings |= {"method": "cart", "criterion": ["gini", "entropy"][seed % 2], "max_depth": 6}
    return frame, settings


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOANTREE_TEST_WORLDS", 40)) // 2))
def test_the_same_rows_give_the_same_version_compiled_or_not(both_ways, seed):
    frame, settings = small_book(seed)

    def version():
        try:
            return loantree.train(frame, **settings).version
        except loantree.ModelError as error:  # so few rows may show nothing
            return str(error)

    plain, compiled = both_ways(version)
    assert plain == compiled


@pytest.mark.parametrize("seed", range(3))
def test_the_teacher_is_the_same_to_the_last_bit_compiled_or_not(both_ways, seed):
    columns, good = messy(seed, 60)
    edges = {name: np.linspace(-1, 1, 62 if name == "x0" else 5) for name in columns}
    del edges["kind"]

    def scores():
        sample = bin_sample(columns, good, edges, {"x0": 1})
        return fit_teacher(sample, boost(sample)).predicted.tobytes()

    plain, compiled = both_ways(scores)
    assert plain == compiled


def test_a_column_with_every_bin_of_a_mask_gives_the_same_tree_compiled_or_not(both_ways):
    columns, good = messy(0, 200)
    codes = (np.arange(200) % 70).astype(np.int16)
    wide = {"kind": type(columns["kind"])(None, codes, tuple(map(str, range(70))))}
    plain, compiled = both_ways(lambda: grown(wide | numeric(codes % 2), good | (codes < 30)))
    assert plain == compiled


def test_the_sample_trains_without_numba_or_the_store(tmp_path):
    script = (
        "import sys; from loantree_service.cli import main; main(standalone_mode=False); "
        "sys.exit(str({'numba', 'sqlalchemy', 'marshmallow'} & set(sys.modules) or '') or None)"
    )
    files = [DATA / "applicants.csv", "--policy", DATA / "policy.toml", "--out", tmp_path / "m"]
    subprocess.run([sys.executable, "-c", script, "train", *files], check=True)


def test_a_large_table_or_a_long_time_uncompiled_turns_to_numba(monkeypatch):
    columns, good = messy(0, 40)
    for limit, compiled in [
        (NEVER, False),
        (NEVER._replace(size=300), True),
        (NEVER._replace(seconds=0), True),
    ]:
        monkeypatch.setattr(mode, "compiled", False)
        monkeypatch.setattr(mode, "_break_even", lambda limit=limit: limit)
        grown(columns, good, method="cart")
        assert mode.compiled == compiled


def test_machine_code_is_found_where_numba_keeps_it(monkeypatch, tmp_path):
    grown(*messy(0, 500), method="cart")
    assert mode._break_even.__wrapped__() == mode.LOADING
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert mode._break_even.__wrapped__() == mode.COMPILING


def test_with_nowhere_to_cache_a_kernel_still_runs_and_compiling_is_announced_once(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    monkeypatch.setattr(mode, "compiled", True)
    double, said = kernel(lambda value: 2 * value), []
    with mode.announcing_compilation(said.append):
        assert (double(2), double(0.25)) == (4, 0.5)
    assert len(said) == 1


def test_no_kind_of_table_needs_a_kernel_compiled_again():
    columns, good = messy(0, 500)
    columns["x0"].numbers.flags.writeable = good.flags.writeable = False
    for method in ("cart", "search"):
        grown(columns, good, {"x0": 1}, method=method)
    names = (f"{growers.__name__}.{module.name}" for module in iter_modules(growers.__path__))
    found = {name: item for one in names for name, item in vars(import_module(one)).items()}
    counts = {
        name: len(k.compiled.signatures) for name, k in found.items() if isinstance(k, Kernel)
    }
    # It has one form that counts rows apart from their weights, and a faster one that does not.
    assert counts.pop("best_cut") <= 2
    assert {name for name, count in counts.items() if count > 1} == set()
