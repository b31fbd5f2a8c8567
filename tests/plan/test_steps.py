import pytest
from mrjob.compat import jobconf_from_env
from mrjob.protocol import PickleProtocol

from mrhash import MRJob, folds
from mrhash.plan.steps import StepSite, describe
from mrhash.task.steps import plan_step
from tests.jobs.pieces import Words, first, largest, listed, summed

LOCAL, HADOOP = StepSite(is_hadoop=False), StepSite(is_hadoop=True)


def anything(self, _, line):
    yield line, line


def plan(site=LOCAL, **attributes):
    attributes = {"mapper": Words.mapper, "reducer": summed, "__module__": __name__, **attributes}
    attributes = {name: value for name, value in attributes.items() if value is not None}
    return plan_step(type("Job", (MRJob,), attributes)([]), 0, site)


@pytest.mark.parametrize(
    ("attributes", "line"),
    [
        ({}, "fold: its reducer needs only the sum of its values"),
        ({"combiner": summed}, "fold: its combiner needs only the sum of its values"),
        (
            {"reducer": largest, "mapper": anything},
            "fold: its reducer needs only the max of its values",
        ),
        ({"reducer": None, "FOLD": folds.Mean}, "fold: Mean runs in mappers and reducers"),
        ({"mapper": anything}, "group: its reducer's sum may have floats, whose order is kept"),
        ({"combiner": first}, "group: its combiner is called in the mappers"),
        ({"reducer": listed}, "group: its reducer may need each of its values"),
        (
            {"INTERNAL_PROTOCOL": PickleProtocol},
            "group: its protocol is called on every record; it keeps stock's reducer tasks, "
            "because it reads pickles, which may hold any object",
        ),
        ({"reducer": None}, "map: it has no reducer"),
        ({"reducer": None, "combiner": summed}, "stock: it has a combiner and no reducer"),
        ({"reducer": None, "reducer_cmd": lambda self: "wc"}, "stock: it has a reducer_cmd"),
        ({"mapper_pre_filter": lambda self: "cat"}, "stock: it has a mapper_pre_filter"),
        ({"PARTITIONER": "Mine"}, "stock: the job sets a partitioner"),
        ({"map_pairs": anything}, "stock: the job overrides map_pairs()"),
    ],
)
def test_the_model_and_its_reason(attributes, line):
    assert describe(plan(**attributes)) == line


def test_on_hadoop_any_sum_of_integers_is_folded():
    assert plan(HADOOP, mapper=anything).map_kernel == "integer sum"


@pytest.mark.parametrize(
    "name",
    [
        "stream.num.map.output.key.fields",
        "stream.map.output.field.separator",
        "mapreduce.partition.keycomparator.options",
        "mapred.text.key.partitioner.options",
        "mapred.output.key.comparator.class",
        "mapreduce.job.partitioner.class",
        "num.key.fields.for.partition",
        "map.output.key.field.separator",
    ],
)
def test_settings_that_change_the_shuffle_run_the_stock_way(name):
    assert describe(plan(StepSite(True, {name: "2"}))) == f"stock: {name} is set"


@pytest.mark.parametrize(
    "name",
    [
        "mapreduce.job.name",
        "mapreduce.map.output.compress",
        "mapreduce.job.reduces",
        "my.partition",
    ],
)
def test_other_settings_do_not(name):
    assert plan(StepSite(True, {name: "2"})).model == "group"


def test_unchanged_jobs_keep_stocks_partitioning():
    assert plan(LOCAL).partitioner == "range"
    assert plan(HADOOP).partitioner == "hadoop"
    assert plan(HADOOP, SORT_VALUES=True).partitioner == "hadoop-field"
    assert plan(HADOOP, reducer=None, FOLD=folds.Sum).partitioner == "hash"


def remembering(self, key, _):
    self.last = key
    yield key, 1


def numbering_by_split(self, _, line):
    yield jobconf_from_env("mapreduce.map.input.start"), 1


@pytest.mark.parametrize(
    ("attributes", "why"),
    [
        ({}, None),
        ({"mapper": remembering}, "remembering changes self.last"),
        ({"mapper": remembering, "STATELESS": True}, None),
        ({"combiner": remembering}, "remembering changes self.last"),
        ({"mapper_final": lambda self: None}, "it has a mapper_final"),
        (
            {"mapper": numbering_by_split},
            "numbering_by_split reads the setting 'mapreduce.map.input.start'",
        ),
    ],
)
def test_on_hadoop_only_a_stateless_mapper_gives_up_stocks_splits(attributes, why):
    found = plan(HADOOP, **attributes)
    assert (found.stock_splits, "mapper" in found.to_confirm) == (why, not why)
