from structseq._ext.portable import *  # noqa: F403
