import functools

import pytest

from mrhash.analysis import translate


@pytest.fixture
def define(tmp_path):
    def define(body, before="", parameters="key, values"):
        lines = "".join(f"    {line}\n" for line in body.split("; "))
        path = tmp_path / "job.py"
        path.write_text(f"{before}\ndef function({parameters}):\n{lines}")
        namespace = {}
        exec(compile(path.read_text(), path, "exec"), namespace)
        return namespace["function"]

    return define


@pytest.mark.parametrize(
    ("body", "use"),
    [
        ("yield key, sum(values)", "sum"),
        ("total = sum(values); if total > 2: yield None, (total, key)", "sum"),
        ("yield key, sum(v for v in values)", "sum"),
        ("yield key, sum(list(values))", "sum"),
        ("yield key, min(values)", "min"),
        ("print(key); yield key, max([v for v in values])", "max"),
        ("yield key, sum(1 for _ in values)", "count"),
        ("yield key, len(list(values))", "count"),
        ("yield key, None", "count"),
        ("yield key, sum(values, 0.5)", None),
        ("yield key, max(values, key=abs)", None),
        ("yield key, sum(v * v for v in values)", None),
        ("yield key, sum(1 for v in values if v)", None),
        ("yield key, sum(1 for a, b in values)", None),
        ("yield key, len(set(values))", None),
        ("next(values); yield key, sum(values)", None),
        ("values = [1]; yield key, sum(values)", None),
        ("yield key, list(values)", None),
        ("sum = list; yield key, sum(values)", None),
        ("from math import fsum as sum; yield key, sum(values)", None),
        ("list = set; yield key, len(list(values))", None),
        ("yield key, list(locals()['values'])", None),
        ("yield key, eval('list(values)')", None),
    ],
)
def test_how_a_reducer_uses_its_values(define, body, use):
    assert translate.use_of_values(define(body)) == use


@pytest.mark.parametrize(
    "before", ["from math import fsum as sum", "def later():\n global sum\n sum = max"]
)
def test_a_global_sum_is_not_the_built_in(define, before):
    assert translate.use_of_values(define("yield key, sum(values)", before)) is None


def test_other_ways_to_shadow_sum(define, monkeypatch):
    def make(sum):
        def reducer(key, values):
            yield key, sum(values)

        return reducer

    assert translate.use_of_values(make(list)) is None
    reducer, original = define("yield key, sum(values)"), sum
    monkeypatch.setattr("builtins.sum", lambda *args: original(*args))
    assert translate.use_of_values(reducer) is None


def test_a_decorated_reducer_is_judged_by_its_wrapper():
    def doubled(reducer):
        @functools.wraps(reducer)
        def wrapper(key, values):
            return reducer(key, (value * value for value in values))

        return wrapper

    @doubled
    def reducer(key, values):
        yield key, sum(values)

    assert translate.use_of_values(reducer.__wrapped__) == "sum"
    assert translate.use_of_values(reducer) is None


def test_without_source_nothing_is_translated():
    namespace = {}
    exec("def reducer(key, values):\n yield key, sum(values)", namespace)
    assert translate.use_of_values(namespace["reducer"]) is None
    assert translate.use_of_values(functools.partial(namespace["reducer"])) is None
    assert translate.use_of_values(lambda key, values: [(key, list(values))]) is None


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("'Adds up.'; yield key, sum(values)", True),
        ("top = max(values); yield (key, top)", True),
        ("yield key.lower(), sum(values)", False),
        ("yield key, 2 * sum(values)", False),
        ("print(key); yield key, sum(values)", False),
        ("key = sum(values); yield key, key", False),
        ("yield key, sum(1 for _ in values)", False),
    ],
)
def test_which_combiners_need_not_be_called(define, body, expected):
    assert translate.is_only_aggregate(define(body)) is expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("yield line, 1", True),
        ("n = int(line); n += 1; yield line, n * len(line) if line else -1", True),
        ("yield line, 1; yield line, 1.0", False),
        ("yield line, int(line) / 2", False),
        ("n = 1; n /= 2; yield line, n", False),
        ("n = 1; for n in [0.5]: yield line, n", False),
        ("yield key, line", False),
        ("yield line, WEIGHT", False),
        ("int = float; yield line, int(line)", False),
        ("yield from line", False),
        ("return [(line, 0.5)]", False),
    ],
)
def test_which_mappers_yield_only_integers(define, body, expected):
    assert translate.yields_only_integers(define(body, parameters="key, line")) is expected
