"""Lints the recorded shapes of statement, which publications then take on trust."""

import sys

from leafprobe.codegen import lint

faults = [f"{found}\n  {shape}" for shape in lint.recorded() if (found := lint.problem(shape))]
sys.exit("\n".join(sorted(faults)) or 0)
