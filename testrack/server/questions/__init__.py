"""Questions answered with child runs: whose fault, is it proven, since when, how much slower."""
