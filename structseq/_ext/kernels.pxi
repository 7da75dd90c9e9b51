# Everything that is compiled once for each instruction set.

include "rows.pxi"
include "lattice.pxi"
include "batch.pxi"
