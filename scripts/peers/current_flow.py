"""Simulates a black-oil deck with the PyPI package opm-simulators: current_flow.py DECK [Flow's flags]"""

import sys

from opm.simulators import BlackOilSimulator  # type: ignore[import-not-found]

# `BlackOilSimulator.run` would ignore the flags.
simulator = BlackOilSimulator(sys.argv[1], args=sys.argv[2:])
simulator.step_init()
while not simulator.check_simulation_finished():
    simulator.step()
simulator.step_cleanup()
