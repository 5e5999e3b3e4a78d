"""Decides which tests run, in what order, and on which worker."""

import random
import re
from collections import defaultdict

import pytest
from xdist.scheduler import LoadScopeScheduling

# In the order in which they run. A few long tests come first, so that no worker ends long after
# the others. `hwloc` installs hwloc's plugins, so it comes last: the others run without them.
STAGES = (
    ("dist", "wheel", "check", "fuzz", "budget", "rigs"),
    ("unit", "contract", "faults", "outages", "onesided", "sweep", "simulation", "asan", "tsan"),
    (
        "orders",
        "releases",
        "stack",
        "libraries",
        "dropin",
        "gpu",
        "model",
        "destdir",
        "demo",
        "cli",
        "scripts",
    ),
    ("hwloc",),
)
ONLY_WHEN_NAMED = (
    "why_trials",
    "check_trials",
    "outages_long",
    "machines",
    "launchers",
    "monitoring",
    "tarball",
    "clone",
    "deb",
    "rpm",
    "pip",
    "aarch64",
)
STAGE_OF = {suite: stage for stage, suites in enumerate(STAGES) for suite in suites}
SUITES = sorted([*STAGE_OF, *ONLY_WHEN_NAMED])


def pytest_addoption(parser):
    add = parser.getgroup("weft").addoption
    add("--suite", action="append", default=[], choices=SUITES, help="run this suite")
    add("--full", action="store_true", help="run every case in every configuration")
    add("--share", type=int, metavar="SEED", help="run the share of repeats that SEED picks")


def share_seed(config):
    """Whoever names suites or tests gets all of them, unless they ask for a share."""
    if config.option.share is not None:
        return config.option.share
    is_named = config.option.suite or config.option.keyword or config.option.file_or_dir
    return None if is_named or config.option.full else 1


def is_wanted(config, suite):
    return suite in config.option.suite if config.option.suite else suite not in ONLY_WHEN_NAMED


def suite_of(item):
    """A parameter's mark comes after its function's, and overrides that and the module's."""
    marks = [
        *item.parent.iter_markers("suite"),
        *(m for m in item.own_markers if m.name == "suite"),
    ]
    suite = marks[-1].args[0] if marks else "check"
    assert suite in SUITES, f"{item.nodeid}: there is no suite called {suite}"
    return suite


def beyond_share(items, seed):
    """Of the tests with the same `repeat` mark, returns all but the number that it keeps."""
    repeats = defaultdict(list)
    for item in items:
        if mark := item.get_closest_marker("repeat"):
            repeats[mark.args[0], mark.kwargs["keep"]].append(item)
    for (case, keep), group in repeats.items():
        random.Random(f"{seed} {case}").shuffle(group)
        yield from group[keep:]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    wanted = [item for item in items if is_wanted(config, suite_of(item))]
    seed = share_seed(config)
    left_out = set() if seed is None else set(beyond_share(wanted, seed))
    kept = set(wanted) - left_out
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
    items.sort(key=lambda item: STAGE_OF.get(suite_of(item), 0))


class BatchScheduling(LoadScopeScheduling):
    """Tests called NAME[BATCH/CASE] share one process, so a batch stays on one worker."""

    def _split_scope(self, nodeid):
        # Each of these batches starts many ranks at once. Side by side they would miss deadlines.
        if re.search(r"\[(\w+-)?outages-", nodeid):
            return "outages"
        return re.sub(r"/\w+\]$", "", nodeid)


def pytest_xdist_make_scheduler(config, log):
    return BatchScheduling(config, log)
