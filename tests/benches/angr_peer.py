"""Asks angr what the `symbolic` benchmark asks strata: angr_peer.py CASE ELF FUNCTION.

Prints its answer, then the seconds that exploring took, which leave out starting Python and angr.
"""

import logging
import sys
import time

import angr
from angr import claripy


def main(case: str, elf: str, function: str) -> None:
    logging.disable(logging.CRITICAL)
    project = angr.Project(elf, auto_load_libs=False)
    x = claripy.BVS("x", 64)
    entry: int = project.loader.find_symbol(function).rebased_addr
    state = project.factory.call_state(entry, x, prototype="long f(long)")
    started = time.perf_counter()
    ends = project.factory.simulation_manager(state).run().deadended
    if case == "abs":
        negative = [end for end in ends if end.satisfiable(extra_constraints=[end.regs.a0.SLT(0)])]
        end = negative[0]
        print(hex(end.solver.eval(x, extra_constraints=[end.regs.a0.SLT(0)])))
    else:
        print(len(ends))
    print(time.perf_counter() - started)


main(*sys.argv[1:])
