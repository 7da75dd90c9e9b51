# A string for each token of a batch, held as a code into the distinct strings. Whatever is derived
# from a field is worked out once for each distinct string, however many tokens have it.
#
# Needs strings.pxi, vocabulary.pxi and spelling.pxi.


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Field:
    """A value for each token, or none. Every method gives a new field or list."""

    cdef Vocabulary distinct  # may be shared, and may hold strings that no token has
    cdef Buffer buffer        # the int32 codes, with ABSENT for a token that has no value
    cdef Buffer offsets       # int64: where each sequence starts, and the last one ends

    def __init__(self):
        raise TypeError("fields come from a ColumnReader")

    def values(self):
        """The distinct values."""
        return self.distinct.names()

    def with_values(self, list values not None):
        """The field with these, each a string or None, in place of `values()`."""
        cdef Vocabulary distinct = new_vocabulary(0)
        cdef Buffer recoding = self.new_recoding(len(values))
        cdef int32_t* new_codes = <int32_t*>recoding.data + 1
        cdef index code
        for code, value in enumerate(values):
            new_codes[code] = ABSENT if value is None else <int32_t>distinct.add_str(value)
        return self.recoded(distinct, new_codes)

    def map(self, function):
        """The field of `function(value)`, which is a string or None."""
        return self.with_values([function(value) for value in self.values()])

    def sequences(self, list items not None):
        """For each sequence a list, with the item that matches each token's place in `values()`."""
        cdef const int64_t* offsets = <int64_t*>self.offsets.data
        cdef index s, t
        with cython.boundscheck(True):
            return [
                [items[self.codes()[t]] for t in range(offsets[s], offsets[s + 1])]
                for s in range(count_sequences(self.offsets))
            ]

    def between(self, index first, index stop):
        """The values of the tokens from `first` up to `stop`."""
        cdef index t
        return [decode(self.text_at(t)) for t in range(max(first, 0), min(stop, self.n_tokens()))]

    def respelt(self, function):
        """As `map`, for a function that changes no ASCII string. It is called only for others."""
        if is_ascii(self.distinct.text.text()):
            return self
        cdef index code, n_values = self.distinct.size
        cdef Vocabulary distinct = new_vocabulary(n_values)
        cdef Buffer recoding = self.new_recoding(n_values)
        cdef int32_t* new_codes = <int32_t*>recoding.data + 1
        cdef Text value
        for code in range(n_values):
            value = self.distinct.get(code)
            if is_ascii(value):
                new_codes[code] = <int32_t>distinct.add(value)
            else:
                new_codes[code] = <int32_t>distinct.add_str(function(decode(value)))
        return self.recoded(distinct, new_codes)

    def beyond_ascii(self):
        """Only the values that are not all ASCII."""
        return self.rewritten(write_beyond_ascii, 0)

    def gap(self):
        """Of a token of raw text: the space or line end that it starts with, or ""."""
        return self.rewritten(write_gap, 0)

    def stripped(self, index n=INT32_MAX):
        """Of a token of raw text: up to n characters after its gap."""
        return self.rewritten(write_stripped, n)

    def keys(self):
        """As phrases are looked up: without case, except that "WHO" is not "who"."""
        return self.rewritten(write_key, 0)

    def zeroed(self):
        """With 0 for each digit."""
        return self.rewritten(write_zeroed, 0)

    def casefolded(self):
        return self.rewritten(write_casefolded, 0)

    def prefix(self, index n):
        """The first n characters. A shorter value has none."""
        return self.rewritten(write_prefix, n)

    def suffix(self, index n):
        """The last n characters. A shorter value has none."""
        return self.rewritten(write_suffix, n)

    def ending(self, index n):
        """The last n characters, or all of a shorter value."""
        return self.rewritten(write_ending, n)

    def shape(self, index run=1):
        """As the function `shape`."""
        return self.rewritten(write_shape, run)

    def caseless(self):
        """"" for the tokens of each sequence whose letters are all small or all capital.

        It is None, and not a field, if there is no such sequence.
        """
        cdef const int64_t* offsets = <int64_t*>self.offsets.data
        cdef Field field = None
        cdef index s, t
        cdef int cases
        for s in range(count_sequences(self.offsets)):
            cases, t = 0, offsets[s]
            while t < offsets[s + 1] and cases != UPPER | LOWER:
                cases, t = cases | cases_of(self.text_at(t)), t + 1
            if cases in (UPPER, LOWER):
                if field is None:
                    field = self.without_values()
                    field.distinct.add_str("")
                memset(field.codes() + offsets[s], 0, (t - offsets[s]) * sizeof(int32_t))
        return field

    def only(self, Field mask):
        """With a value only for the tokens that have one in another field."""
        cdef Field field = self.without_values()
        field.copy_from(self, mask)
        return field

    def where(self, Field mask, Field other):
        """With the value in `other`, or none, for each token that has one in `mask`."""
        cdef Field field = new_field(self.distinct, self.offsets)
        field.buffer.write(self.buffer.text())
        field.copy_from(self.without_values() if other is None else other, mask)
        return field

    def repeated(self, index offset):
        """"" for a token whose value comes again `offset` tokens on. Any other has none."""
        cdef Field field = self.without_values(), other = self.at(offset)
        cdef index t, code = field.distinct.add_str("")
        for t in range(self.n_tokens()):
            if ABSENT != self.codes()[t] == other.codes()[t]:
                field.codes()[t] = <int32_t>code
        return field

    cpdef Field at(self, index offset, outside=None):
        """The value `offset` tokens on. Beyond the sequence it is `outside`.

        That is None, a string, or a function of the distance: -1 just before, and 1 just after.
        """
        if offset == 0:
            return self
        cdef Field field = new_field(self.distinct, self.offsets)
        cdef Outside beyond = NOTHING if outside is None else Outside(self.distinct, outside)
        cdef const int64_t* offsets = <int64_t*>self.offsets.data
        cdef int32_t* out = field.buffer.extend_int32(self.n_tokens())
        cdef index s, t, start, stop
        # Shift the whole batch, and then correct the tokens that looked into another sequence.
        if abs(offset) < self.n_tokens():
            memcpy(out + max(-offset, 0), self.codes() + max(offset, 0),
                   (self.n_tokens() - abs(offset)) * sizeof(int32_t))
        for s in range(count_sequences(self.offsets)):
            start, stop = offsets[s], offsets[s + 1]
            for t in range(start, min(start - offset, stop)):
                out[t] = beyond.code(t + offset - start)
            for t in range(max(stop - offset, start), stop):
                out[t] = beyond.code(t + offset - stop + 1)
        return field

    def at_place(self, index place, outside=None):
        """For all a sequence's tokens, the value of one: 1 is the first and -1 the last."""
        cdef Field field = new_field(self.distinct, self.offsets)
        cdef Outside beyond = Outside(self.distinct, outside)
        cdef const int64_t* offsets = <int64_t*>self.offsets.data
        cdef int32_t* out = field.buffer.extend_int32(self.n_tokens())
        cdef index s, t, start, stop, source
        cdef int32_t code
        for s in range(count_sequences(self.offsets)):
            start, stop = offsets[s], offsets[s + 1]
            source = stop + place if place < 0 else start + place - 1
            if source < start:
                code = beyond.code(source - start)
            elif source >= stop:
                code = beyond.code(source - stop + 1)
            else:
                code = self.codes()[source]
            for t in range(start, stop):
                out[t] = code
        return field

    cdef inline int32_t* codes(self) noexcept:
        return <int32_t*>self.buffer.data

    cdef inline index n_tokens(self) noexcept:
        return self.buffer.size // sizeof(int32_t)

    cdef inline Text text_at(self, index t) noexcept:
        """A token's value, which is empty if it has none."""
        return Text(NULL, 0) if self.codes()[t] == ABSENT else self.distinct.get(self.codes()[t])

    cdef int check_beside(self, Field other) except -1:
        if other is None or other.offsets is not self.offsets or other.buffer.size != self.buffer.size:
            raise ValueError("the fields are not of one batch")
        return 0

    cdef Field without_values(self):
        cdef Field field = new_field(new_vocabulary(0), self.offsets)
        memset(field.buffer.extend(self.buffer.size), ABSENT, self.buffer.size)  # each byte is -1
        return field

    cdef int copy_from(self, Field other, Field mask) except -1:
        """Give another field's value to each token that has one in `mask`."""
        cdef index t
        self.check_beside(other)
        self.check_beside(mask)
        for t in range(self.n_tokens()):
            if mask.codes()[t] == ABSENT:
                continue
            if other.codes()[t] == ABSENT or other.distinct is self.distinct:
                self.codes()[t] = other.codes()[t]
            else:
                self.codes()[t] = <int32_t>self.distinct.add(other.text_at(t))
        return 0

    cdef Field rewritten(self, Rewrite rewrite, index n):
        cdef index code, n_values = self.distinct.size
        cdef Vocabulary distinct = new_vocabulary(n_values)
        cdef Buffer recoding = self.new_recoding(n_values), out = Buffer.__new__(Buffer)
        cdef int32_t* new_codes = <int32_t*>recoding.data + 1
        for code in range(n_values):
            out.size = 0
            if rewrite(self.distinct.get(code), n, out):
                new_codes[code] = <int32_t>distinct.add(out.text())
            else:
                new_codes[code] = ABSENT
        return self.recoded(distinct, new_codes)

    cdef Buffer new_recoding(self, index n_values):
        """Room for a new code for each old one. ABSENT comes first, and stays so."""
        if n_values != self.distinct.size:
            raise ValueError(f"the field has {self.distinct.size} values, not {n_values}")
        cdef Buffer recoding = Buffer.__new__(Buffer)
        recoding.extend_int32(1 + n_values)[0] = ABSENT
        return recoding

    cdef Field recoded(self, Vocabulary distinct, const int32_t* new_codes):
        cdef Field field = new_field(distinct, self.offsets)
        cdef index t, n_tokens = self.n_tokens()
        cdef const int32_t* codes = self.codes()
        cdef int32_t* out = field.buffer.extend_int32(n_tokens)
        for t in range(n_tokens):
            out[t] = new_codes[codes[t]]
        return field


@cython.final
@cython.freelist(2)
cdef class Outside:
    """The codes of what a field has beyond the ends of a sequence."""

    cdef Vocabulary distinct
    cdef object function
    cdef dict by_distance
    cdef int32_t constant

    def __cinit__(self, Vocabulary distinct, outside):
        self.distinct, self.constant = distinct, ABSENT
        if isinstance(outside, str):
            self.constant = <int32_t>distinct.add_str(outside)
        elif outside is not None:
            self.function, self.by_distance = outside, {}

    cdef inline int32_t code(self, index distance) except -2:
        if self.function is None:
            return self.constant
        if distance not in self.by_distance:
            self.by_distance[distance] = self.distinct.add_str(self.function(distance))
        return self.by_distance[distance]


cdef Outside NOTHING = Outside(None, None)


@cython.final
cdef class ColumnReader:
    """Gathers sequences of raw tokens into a field for each of their columns."""

    cdef readonly list fields
    cdef readonly index n_tokens
    cdef Buffer offsets

    def __init__(self, index n_columns=0):
        """Without `n_columns`, the first token decides."""
        self.offsets = Buffer.__new__(Buffer)
        self.offsets.write_int64(0)
        self.make_fields(n_columns)

    cdef int make_fields(self, index n_columns) except -1:
        self.fields = [new_field(new_vocabulary(0), self.offsets) for _ in range(n_columns)]
        return 0

    def __len__(self):
        return count_sequences(self.offsets)

    def add(self, list tokens not None, index n_columns):
        """Take in a sequence, unless it has a token that does not fit. Says whether it did.

        A token fits if it is a list or tuple with a string for each column, or the only string.
        """
        cdef index t, column
        cdef Field field
        cdef int32_t* codes
        if self.fields and n_columns != len(self.fields):
            raise ValueError(f"the batch has {len(self.fields)} columns, not {n_columns}")
        for token in tokens:
            if not fits(token, n_columns):
                return False
        if tokens and not self.fields:
            self.make_fields(n_columns)
        for column, field in enumerate(self.fields):
            codes = field.buffer.extend_int32(len(tokens))
            for t, token in enumerate(tokens):
                codes[t] = <int32_t>field.distinct.add_str(cell_of(token, column))
        self.n_tokens += len(tokens)
        self.offsets.write_int64(self.n_tokens)
        return True

    def add_texts(self, list texts not None, const int64_t[:, :] tokens, const int64_t[:] offsets):
        """Take in tokens of raw text as one column, each after its gap: a line end, a space or none.

        Text k has the rows of (start, stop) from `offsets[k]` on. Its first token has a space.
        """
        cdef Buffer token = Buffer.__new__(Buffer)
        cdef Characters characters
        cdef index k, t, start, stop = 0
        cdef char gap
        cdef Field field
        (field,) = self.fields
        if offsets.shape[0] != len(texts) + 1 or tokens.shape[1] != 2:
            raise ValueError("the tokens do not fit the texts")
        for k, text in enumerate(texts):
            characters = characters_of(<str?>text)
            if not 0 <= offsets[k] <= offsets[k + 1] <= tokens.shape[0]:
                raise ValueError("the tokens do not fit the texts")
            for t in range(offsets[k], offsets[k + 1]):
                start, token.size = tokens[t, 0], 0
                if not 0 <= start <= tokens[t, 1] <= characters.size:
                    raise ValueError("a token is not in its text")
                gap = gap_between(characters, stop, start) if t > offsets[k] else b" "
                if gap:
                    token.extend(1)[0] = gap
                stop = tokens[t, 1]
                token.write_characters(characters, start, stop)
                field.buffer.extend_int32(1)[0] = <int32_t>field.distinct.add(token.text())
            self.n_tokens = field.n_tokens()
            self.offsets.write_int64(self.n_tokens)


cdef inline char gap_between(Characters text, index start, index stop) noexcept:
    """A character that takes no room, such as a soft hyphen, is no gap."""
    cdef char gap = 0
    cdef index place
    cdef Py_UCS4 character
    for place in range(start, stop):
        character = character_at(text, place)
        if character == "\n":
            return b"\n"
        if character < 128 or character.isspace() or character.isprintable():
            gap = b" "
    return gap


cdef inline bint fits(token, index n_columns) except -1:
    cdef index column
    if isinstance(token, str):
        return n_columns == 1
    if not (type(token) is list or type(token) is tuple) or len(token) != n_columns:
        return False
    for column in range(n_columns):
        if not isinstance(cell_of(token, column), str):
            return False
    return n_columns > 0


cdef inline object cell_of(token, index column):
    if isinstance(token, str):
        return token
    if type(token) is list:
        return (<list>token)[column]
    return (<tuple>token)[column]


cdef Field new_field(Vocabulary distinct, Buffer offsets):
    cdef Field field = Field.__new__(Field)
    field.distinct, field.offsets, field.buffer = distinct, offsets, Buffer.__new__(Buffer)
    return field


cdef Vocabulary new_vocabulary(index n_expected):
    cdef Vocabulary vocabulary = Vocabulary.__new__(Vocabulary)
    vocabulary.reserve(n_expected)
    return vocabulary


cdef inline index count_sequences(Buffer offsets) noexcept:
    return offsets.size // sizeof(int64_t) - 1
