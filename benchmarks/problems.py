"""One interface to the three sets of random problems: the rule suite, the wide suite and the traps."""

import random
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import rule_suite
import wide_suite
from joblib import Parallel, delayed
from traps import KINDS, Trap

from concon_rules import RuleLearner, parse_rule
from concon_rules.datasets.layouts import SCENARIOS

SOLVED = 0.99  # accuracy on unconfounded scenes


class Case(NamedTuple):
    source: str  # "rule suite", "wide suite" or "traps"
    seed: int
    family: str
    scenario: str
    number: int


class Result(NamedTuple):
    case: Case
    solved: bool
    outcome: str
    story: str  # the true rule and the one learned
    exact: bool = False
    seconds: float = 0.0

    @property
    def right_and_certain(self) -> bool:
        return self.outcome == "one rule" and self.solved

    @property
    def is_only_close(self) -> bool:
        """Certain of a rule that predicts well enough, and is not the true one."""
        return self.case.source == "rule suite" and self.right_and_certain and not self.exact

    @property
    def wrong_and_certain(self) -> bool:
        return self.outcome == "one rule" and not self.solved


def rule_cases(seed: int, each: int) -> list[Case]:
    families = rule_suite.FAMILIES
    return [Case("rule suite", seed, f, scenario, n) for scenario in SCENARIOS for f in families for n in range(each)]


def wide_cases(seed: int, each: int) -> list[Case]:
    return [
        Case("wide suite", seed, family, SCENARIOS[n % 2], n) for family in wide_suite.FAMILIES for n in range(each)
    ]


def trap_cases(seed: int, each: int) -> list[Case]:
    return [Case("traps", seed, kind, "strict", n) for kind in KINDS for n in range(each)]


def rule_problem(case: Case) -> tuple[Any, list[Any], Any]:
    """The true rule, the tasks and the unconfounded scenes, exactly as the suite draws them."""
    rng = random.Random(f"{case.seed} {case.family} {case.scenario} {case.number}")
    drawn = rule_suite.Problem(rule_suite.FAMILIES[case.family], case.scenario, rng)
    return parse_rule(rule_suite.describe(drawn.rule)), list(drawn.tasks()), drawn.unconfounded()


def attempt(case: Case, make: Callable[..., Any] = RuleLearner, **settings: Any) -> Result:
    warnings.simplefilter("ignore")
    solver = {"rule suite": _rule_case, "wide suite": _wide_case, "traps": _trap_case}[case.source]
    return solver(case, partial(make, **settings))


def each_of(work: Callable[[Any], Any], cases: Sequence[Any]) -> list[Any]:
    return Parallel(n_jobs=-1)(map(delayed(work), cases))


def tell_misses(results: Sequence[Result]) -> None:
    for result in (result for result in results if not result.solved or result.is_only_close):
        print(f"missed {' / '.join(map(str, result.case))}, {result.outcome}: {result.story}", file=sys.stderr)


def learned(learner: RuleLearner, tasks: Any) -> RuleLearner:
    for task in tasks:
        learner.partial_fit(*task)
    return learner


def _rule_case(case: Case, make: Callable[..., RuleLearner]) -> Result:
    truth, tasks, test = rule_problem(case)
    learner = learned(make(), tasks)
    story = f"{truth} -> {learner.rule_}"
    return Result(case, learner.score(*test) >= SOLVED, learner.outcome_, story, learner.rule_ == truth)


def _wide_case(case: Case, make: Callable[..., RuleLearner]) -> Result:
    made = []

    def remembered(**settings: Any) -> RuleLearner:
        made.append(make(**settings))
        return made[-1]

    rng = random.Random(f"{case.seed} {case.family} {case.number}")
    drawn = wide_suite.Problem(wide_suite.FAMILIES[case.family], case.scenario, rng)
    verdict, found, seconds = wide_suite.attempt(drawn, remembered)
    return Result(case, verdict in ("solved", "right"), made[0].outcome_, f"{drawn} -> {found}", seconds=seconds)


def _trap_case(case: Case, make: Callable[..., RuleLearner]) -> Result:
    """Where the tasks cannot decide, the right answer is a tie that lists both the rule and the shortcut."""
    kind = KINDS[case.family]
    trap = Trap(kind, f"{case.seed} {case.family} {case.number}")
    learner = learned(make(), trap.tasks())
    listed, exact = [learner.rule_, *(rival.rule for rival in learner.rivals_)], learner.rule_ == trap.rule
    solved = trap.rule in listed and trap.shortcuts[0] in listed if kind.undecidable else exact
    story = f"{trap.rule} beside {trap.shortcuts[0]} -> {' | '.join(map(str, listed))}"
    return Result(case, solved, learner.outcome_, story, exact)
