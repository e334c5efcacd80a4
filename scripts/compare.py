#!/usr/bin/env python3
"""Prints darcybench's times beside a peer's, measured in the same run. `compare.py PEER --help` has the details."""

import argparse
import importlib
import sys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(dest="peer", required=True)
    for peer, module_name, summary in [
        ("cusparse", "system_comparison", "single systems on an NVIDIA GPU"),
        ("hypre", "hypre_comparison", "CPR on single systems on an NVIDIA GPU"),
        ("lbmpy", "lbmpy_comparison", "lattice Boltzmann steps on the CPU"),
        ("petsc", "system_comparison", "single systems on the CPU"),
        ("flow", "flow_comparison", "whole simulations in OPM Flow"),
    ]:
        subparser = subparsers.add_parser(peer, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        # Only the selected peer's dependencies must be installed.
        if sys.argv[1:2] == [peer]:
            module = importlib.import_module(module_name)
            subparser.description = module.__doc__
            module.add_arguments(subparser)
            subparser.set_defaults(run_comparison=module.run_comparison)
    options = parser.parse_args()
    options.run_comparison(options)


if __name__ == "__main__":
    main()
