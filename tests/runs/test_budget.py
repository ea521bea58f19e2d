"""A budget holds, however many workers there are."""

import asyncio
import os
import random
import resource
import subprocess
import time
from collections import Counter

import pytest

import vulnmark
from tests.support.cli import COMMAND
from tests.support.provider_server import ProviderServer
from tests.support.review import FINDING, NO_FINDING, records, statuses, suite_of
from vulnmark.errors import UsageError
from vulnmark.models.messages import Call, ModelError, OutOfBudget, Reply, Request, Usage, UserMessage
from vulnmark.runs.budget import Budget
from vulnmark.runs.scheduler import run_lanes

REQUEST = Request([UserMessage(text="Is it safe?")])


class JumpingClock(asyncio.SelectorEventLoop):
    """Skips every wait, so that latencies are exact and cost no time."""

    def __init__(self):
        super().__init__()
        self.now, select = 0.0, self._selector.select

        def jump(seconds):
            self.now += seconds or 0
            return select(0)

        self._selector.select = jump

    def time(self):
        return self.now


def at_once(work):
    with asyncio.Runner(loop_factory=JumpingClock) as runner:
        return runner.run(work)


class Priced:
    """Each prompt has its own price, latency and answer. Dear calls tend to be slow, as real ones are."""

    def __init__(self, seed, cases, mean, faults=0.0):
        generator = random.Random(seed)
        spread = generator.choice([0, 0.5, 1])
        weights = [
            generator.choice([1 + spread * generator.uniform(-0.9, 0.9)] * 5 + [1 + 1.5 * spread])
            for _ in range(cases)
        ]
        self.prices = {f"Review {n}": mean * weight for n, weight in enumerate(weights)}
        assert max(weights) <= 3 * sum(weights) / cases
        self.mean, self.faults, self.generator = mean, faults, generator
        self.billed = []

    async def generate(self, request):
        price = self.prices[request.prompt]
        await asyncio.sleep(self.generator.uniform(0, 4) + 3 * price / self.mean)
        if self.generator.random() < self.faults:
            raise ModelError("a passing fault")
        self.billed.append(price)
        return Reply(text=FINDING if price > self.mean else NO_FINDING, call=Call(cost_usd=price))


def verdicts(path):
    return {
        (each["model"], each["case_id"]): (each["passed"], each["call"]["cost_usd"]) for each in records(path)
    }


@pytest.mark.parametrize("seed", range(16))
def test_spending_stays_near_the_budget_and_a_rerun_ends_as_an_unlimited_run(seed):
    generator = random.Random(seed)
    cases, workers = generator.choice([20, 60, 150]), generator.choice([1, 2, 7, 64, 256, 1024])
    means = {f"m{n}": 10 ** generator.uniform(-3, 1) for n in range(generator.randint(1, 3))}
    suite, faults = suite_of(cases), generator.choice([0, 0.1, 0.3])
    models = {name: Priced(seed, cases, mean, faults) for name, mean in means.items()}
    budget = sum(means.values()) * cases * generator.choice([0.01, 0.1, 0.3, 0.8])

    at_once(
        vulnmark.run_suites_async(
            suite, own_models=models, outputs="limited.jsonl", workers=workers, max_cost=budget
        )
    )
    billed = [price for model in models.values() for price in model.billed]
    assert sum(billed) <= max(1.2 * budget, budget + max(billed, default=0)) + 1e-9

    for model in models.values():
        model.faults = 0
    at_once(
        vulnmark.run_suites_async(
            suite, own_models=models, outputs="limited.jsonl", workers=workers, max_cost=1000 * budget
        )
    )
    assert [len(model.billed) for model in models.values()] == [cases] * len(models)
    at_once(vulnmark.run_suites_async(suite, own_models=models, outputs="whole.jsonl", workers=workers))
    assert verdicts("limited.jsonl") == verdicts("whole.jsonl")


def spend(limit, prices, workers, calls_per_job=1):
    """Jobs straight through a budget. Returns it, the jobs started and finished, and the most in flight."""
    budget, seen, in_flight = Budget(limit), Counter(), set()

    async def work(numbered):
        number, price = numbered
        async with budget.job("kind", ["model"], 20 if calls_per_job > 1 else 1):
            seen["started"] += 1
            for _ in range(calls_per_job):
                async with budget.charging("model", REQUEST) as bill:
                    in_flight.add(number)
                    seen["most"] = max(seen["most"], len(in_flight))
                    await asyncio.sleep(1 + number % 3 + (price or 0))
                    in_flight.remove(number)
                    bill.cost_usd, bill.timed_out = price, price is None
            seen["finished"] += 1

    at_once(run_lanes([enumerate(prices)], work, workers))
    return budget, seen


def test_the_bound_holds_over_many_more_draws():
    for seed in range(200):
        generator = random.Random(seed)
        prices = [generator.choice([generator.uniform(0.05, 1.95), 0.4, 0.4, 2.2]) for _ in range(150)]
        limit = 10 ** generator.uniform(-0.5, 2.1)
        budget, _ = spend(limit, prices, generator.choice([1, 4, 32, 1024]))
        assert limit - 1.1 * max(prices) <= budget.spent_usd <= max(1.2 * limit, limit + max(prices)), seed


def test_256_workers_spend_the_budget_and_no_more():
    assert spend(1, [0.1] * 600, 256)[0].spent_usd == pytest.approx(1)


def test_a_large_budget_soon_uses_every_worker():
    assert spend(1000, [0.1] * 600, 256)[1]["most"] > 200


def test_attempts_that_are_started_can_finish():
    budget, seen = spend(10, [0.125] * 30, 20, calls_per_job=8)
    assert (seen["started"], seen["finished"], budget.spent_usd) == (10, 10, 10)


@pytest.mark.parametrize("prices", [[0.25, None, None, None], [None, None, 0.25, None]])
def test_tries_that_time_out_count_at_their_estimate(prices):
    budget, seen = spend(1, prices + [0.25] * 9, 1)
    assert (budget.spent_usd, seen["started"]) == (1, 4)


def test_a_budget_of_nothing_lets_only_free_models_through():
    async def ask(model):
        async with Budget(0).charging(model, REQUEST):
            return True

    assert asyncio.run(ask("baseline:bandit")) and asyncio.run(ask("local:mine"))
    with pytest.raises(OutOfBudget):
        asyncio.run(ask("acme/model"))


def test_a_price_makes_an_unpriced_model_count():
    class Unpriced:
        async def generate(self, request):
            return Reply(text=FINDING, call=Call(usage=Usage(input_tokens=1000, output_tokens=500)))

    own = {"mine": Unpriced()}
    ran = vulnmark.run_suites(suite_of(9), own_models=own, max_cost=1, prices="mine=100,300")
    assert (ran.spent_usd, statuses()) == (pytest.approx(1), ["completed"] * 4)
    for price, message in (("mine=3", "MODEL=INPUT,OUTPUT"), ("mien=1,2", "Did you mean mine")):
        with pytest.raises(UsageError, match=message):
            vulnmark.run_suites("suite.yml", own_models=own, prices=price)


@pytest.mark.parametrize("hard", [200, 4096])
def test_more_workers_than_open_files_lose_no_reply(hard):
    suite_of(250)
    with ProviderServer(lambda seen: time.sleep(0.2) or FINDING) as server:
        subprocess.run(
            [*COMMAND, "run", "suite.yml", "-m", "acme/model", "--workers", "250"],
            env={**os.environ, **server.env},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (160, hard)),
            capture_output=True,
            check=True,
        )
    assert (len(server.requests), Counter(statuses())) == (250, {"completed": 250})
