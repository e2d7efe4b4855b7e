"""The commands that work on labels."""

from click import Group

from harness.cli.labelling.agreeing import agree
from harness.cli.labelling.importing import import_
from harness.cli.labelling.judging import judge
from harness.cli.labelling.pooling import merge, pool, review

labels = Group(
    "labels", [import_, pool, review, judge, merge, agree], help="Import, grow and validate labels."
)
