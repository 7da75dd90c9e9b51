# Everything that is compiled once for each instruction set.

include "rows.pxi"
include "sparse.pxi"
include "lattice.pxi"
include "batch.pxi"
include "table.pxi"
include "tie.pxi"
include "model.pxi"
include "hidden.pxi"
include "gibbs.pxi"
include "vectors.pxi"
include "stretches.pxi"
