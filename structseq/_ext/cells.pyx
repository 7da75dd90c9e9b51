# cython: boundscheck=True
"""The cells of a table's plain rows, which are nearly all its rows, without a loop in Python.

A row is plain if it has the right number of cells, none of them empty, and nothing that a reader
would have to think about. What any other line means is left to the reader's own code.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc

ctypedef Py_ssize_t index


cdef class PlainRows:
    """Says which lines are plain, and cuts them. Only one thread may use it at a time.

    Args:
        separator: One character.
        doubtful: Characters that no plain row has.
        openings: No plain row starts with one of these, or with white space.
        numbered: Whether the first cell of a plain row is a whole number.
    """

    cdef Py_UCS4 separator
    cdef index width
    cdef bint is_doubtful[128]
    cdef bint may_open[128]
    cdef tuple openings
    cdef bint numbered
    cdef index* starts  # cell k of the latest line is line[starts[k]:starts[k + 1] - 1]

    def __cinit__(self, Py_UCS4 separator, index width, str doubtful, tuple openings,
                  bint numbered=False):
        self.separator, self.width, self.numbered = separator, width, numbered
        self.openings = openings
        for code in range(128):
            self.is_doubtful[code] = chr(code) in doubtful
            self.may_open[code] = any([opening.startswith(chr(code)) for opening in openings])
        self.starts = <index*>PyMem_Malloc((max(width, 0) + 2) * sizeof(index))
        if self.starts == NULL:
            raise MemoryError()

    def __dealloc__(self):
        PyMem_Free(self.starts)

    def read(self, list lines not None, list positions not None, cells_of):
        """The indices of the rows, the places among them of those not plain, and these columns.

        `cells_of(index)` is asked about any other line with text. It gives None if it is no row.
        """
        cdef list rows = [], others = [], columns = [[] for _ in positions]
        cdef index k, position
        if self.width and not all([0 <= position < self.width for position in positions]):
            raise IndexError(f"{positions} are not all among {self.width} columns")
        for row, line in enumerate(lines):
            if type(line) is str and self.cut(line):  # a subclass carries its own cells
                rows.append(row)
                for k, position in enumerate(positions):
                    cell = (<str>line)[self.starts[position]:self.starts[position + 1] - 1]
                    (<list>columns[k]).append(cell)
            elif line and (cells := cells_of(row)) is not None:
                others.append(len(rows))
                rows.append(row)
                for k, position in enumerate(positions):
                    (<list>columns[k]).append(cells[position])
        return rows, others, dict(zip(positions, columns))

    cdef bint cut(self, str line) except -1:
        """Whether the line is plain. If it is, `starts` now says where its cells are."""
        cdef Py_UCS4 character
        cdef index place, n_ended = 0
        if not line or line[0].isspace():
            return False
        character = line[0]
        if (character >= 128 or self.may_open[<index>character]) and line.startswith(self.openings):
            return False
        self.starts[0] = 0
        for place, character in enumerate(line):
            if character == self.separator:
                if place == self.starts[n_ended] or n_ended + 1 >= self.width:
                    return False
                n_ended += 1
                self.starts[n_ended] = place + 1
            elif character < 128 and self.is_doubtful[<index>character]:
                return False
            elif character == " " and (place == self.starts[n_ended] or place + 1 == len(line)
                                       or line[place + 1] == self.separator):
                return False  # at the edge of a cell
            elif self.numbered and n_ended == 0 and not "0" <= character <= "9":
                return False
        self.starts[n_ended + 1] = len(line) + 1
        return n_ended + 1 == self.width and self.starts[n_ended] < len(line)


def extend_rows(list lines not None, list rows not None, list endings not None):
    """Add a text to the end of each of these rows."""
    cdef index k
    for k, row in enumerate(rows):
        lines[row] = lines[row] + endings[k]


def replace_cells(list lines not None, list rows not None, index position, list values not None):
    """In each of these rows, which have tabs between their cells, put a value unless it is None."""
    cdef str line, value
    cdef Py_UCS4 character
    cdef index k, place, start, stop, n_tabs
    for k, row in enumerate(rows):
        line, value = lines[row], values[k]
        if value is None:
            continue
        start, stop, n_tabs = 0, len(line), 0
        for place, character in enumerate(line):
            if character == "\t":
                if n_tabs == position:
                    stop = place
                    break
                start, n_tabs = place + 1, n_tabs + 1
        lines[row] = f"{line[:start]}{value}{line[stop:]}"
