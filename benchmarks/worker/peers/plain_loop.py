"""A hand-written FBorda, with no durability or outputs."""

from consumer_loop import run
from plain_fborda import learn

run(learn)
