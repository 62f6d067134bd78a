"""`rankdrift refit`, but a fit of the stream "slow" keeps computing while the file $GATE exists."""

import os
import sys
from pathlib import Path

from rankdrift.cli.main import main
from rankdrift.kafka.refit import fits
from rankdrift.models.mixture import fit_mixture
from support.mixtures import draw

fit_window = fits.fit_window


def gated(window, *arguments):
    if window.stream == "slow":
        print("in the long fit", file=sys.stderr, flush=True)
        while Path(os.environ["GATE"]).exists():
            fit_mixture(draw(2000), 2)
    return fit_window(window, *arguments)


if __name__ == "__main__":
    fits.fit_window = gated
    main()
