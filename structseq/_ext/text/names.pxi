# The attributes of a batch of tokens, made by rules from its fields.
#
# A rule writes a name once for each distinct value, and tokens refer to names by number. So an
# encoder looks `suffix=ing` up once for a batch, however many tokens have it.
#
# Needs strings.pxi, vocabulary.pxi, spelling.pxi and fields.pxi.

cdef enum:
    MOST_REMEMBERED = 4096  # combinations of values, by a rule that joins several fields
    BLOCK_CELLS = 32768     # names of neighbouring tokens, which stay in the cache
    MOST_IN_BLOCK = 256     # tokens


cdef struct Rule:
    const int32_t* codes   # one for each token
    const int32_t* bounds  # code c gives the names from bounds[c] up to bounds[c + 1],
    int32_t first          # or, if that is NULL, the name first + c
    bint skips_absent      # the name for the code ABSENT is a blank, which no token gets


cdef inline void apply(Rule rule, index first, index n, const int32_t* columns,
                       int32_t** row_ends) noexcept nogil:
    """Add to the rows of n tokens. An `if` for ABSENT columns would often be guessed wrong."""
    cdef const int32_t* codes = rule.codes + first
    cdef index t, number
    cdef int32_t column
    if rule.bounds:
        for t in range(n):
            for number in range(rule.bounds[codes[t]], rule.bounds[codes[t] + 1]):
                column = columns[number]
                row_ends[t][0] = column
                row_ends[t] += column != ABSENT
    else:
        columns += rule.first
        for t in range(n):
            column = columns[codes[t]]
            row_ends[t][0] = column
            row_ends[t] += column != ABSENT


@cython.final
cdef class Names:
    """Each call of an `add` method gives every token further attributes, after those it has."""

    cdef Strings strings  # not all distinct, nor all in use
    cdef Buffer offsets, rules
    cdef list kept        # the buffers that the rules point into
    cdef index n_tokens
    cdef index most, most_in_all  # names that any one token can have, and all the tokens together

    def __init__(self, ColumnReader batch not None):
        self.strings, self.rules, self.kept = Strings.__new__(Strings), Buffer.__new__(Buffer), []
        self.most = 1  # `apply` may write one more than it counts
        self.offsets, self.n_tokens = batch.offsets, batch.n_tokens

    def add(self, *parts, otherwise=None):
        """One name: text, then fields and texts in turn, as in `add("pair=", left, "|", right)`.

        A token for which a field has no value gets the name `otherwise`, if there is one.
        """
        self.add_parts(parts, otherwise)

    def add_run(self, str name not None, Field field, index first, index last):
        """The name, and the values from one offset to another with "|" between them."""
        cdef list parts = []
        cdef index offset
        for offset in range(first, last + 1):
            parts += "|" if parts else name, self.own(field).at(offset, "")
        self.add_parts(tuple(parts), None)

    def add_affixes(self, Field field, index longest):
        """Each value's prefixes and then its suffixes, of up to so many characters."""
        cdef Text nothing = Text(NULL, 0)
        cdef index n
        self.own(field)
        for n in range(1, longest + 1):
            self.add_single(encode("prefix="), field.rewritten(write_prefix, n), nothing, None)
        for n in range(1, longest + 1):
            self.add_single(encode("suffix="), field.rewritten(write_suffix, n), nothing, None)

    def add_each(self, Field field, function, *, otherwise=None):
        """The list of names `function(value)`. A token with no value gets `otherwise`, if given."""
        cdef Groups groups = Groups(self, self.own(field), otherwise)
        for value in field.values():
            groups.add(function(value))
        groups.finish()

    def add_inner(self, str name not None, Field field, index n):
        """A name for each run of n characters that neither starts nor ends the value."""
        cdef Groups groups = Groups(self, self.own(field))
        cdef index code, k, start, stop
        cdef Text value
        for code in range(field.distinct.size):
            value, start, stop, k = field.distinct.get(code), 0, 0, 0
            while stop < value.size:
                if k > n:
                    next_character(value, &start)
                    groups.write(encode(name), Text(value.data + start, stop - start))
                next_character(value, &stop)
                k += 1
            groups.close()
        groups.finish()

    def add_split(self, str name not None, Field field):
        """A name for each of the value's parts, which lie between tabs."""
        cdef Groups groups = Groups(self, self.own(field))
        cdef index code, start, stop
        cdef Text value
        for code in range(field.distinct.size):
            value, start = field.distinct.get(code), 0
            for stop in range(value.size + 1):
                if stop == value.size or value.data[stop] == b"\t":
                    if stop > start:
                        groups.write(encode(name), Text(value.data + start, stop - start))
                    start = stop + 1
            groups.close()
        groups.finish()

    def add_lists(self, lists):
        """A list of names for each token in turn. Neighbours may share one, which saves work."""
        cdef Groups groups = Groups(self)
        cdef index t = 0
        cdef int32_t code = ABSENT
        latest = None
        for names in lists:
            if names is not latest:
                code, latest = groups.add(names), names
            if t < self.n_tokens:
                groups.codes[t] = code
            t += 1
        if t != self.n_tokens:
            raise ValueError(f"there is not one list for each of the {self.n_tokens} tokens")
        groups.finish()

    def add_at(self, dict lists not None):
        """A list of names for a few tokens, by their places in the batch."""
        self.groups_at(lists).finish()

    def add_at_all(self, dict lists not None, Field field):
        """As `add_at`, and for every token that has the same value in the same sequence."""
        self.own(field)
        cdef Groups groups = self.groups_at(lists)
        cdef const int64_t* offsets = <int64_t*>self.offsets.data
        cdef const int32_t* values = field.codes()
        cdef Buffer memory = field.new_recoding(field.distinct.size)
        cdef int32_t* group_of = <int32_t*>memory.data + 1  # each value, in one sequence
        cdef index s, t
        for s in range(count_sequences(self.offsets)):
            for t in range(offsets[s], offsets[s + 1]):
                group_of[values[t]] = ABSENT
            for t in range(offsets[s], offsets[s + 1]):
                if groups.codes[t] != ABSENT:
                    group_of[values[t]] = groups.codes[t]
            for t in range(offsets[s], offsets[s + 1]):
                groups.codes[t] = group_of[values[t]]
        groups.finish()

    def lengths(self):
        """Of the sequences."""
        cdef const int64_t* offsets = <int64_t*>self.offsets.data
        return [offsets[s + 1] - offsets[s] for s in range(count_sequences(self.offsets))]

    def lists(self):
        """For each token of each sequence, its names as Python's strings."""
        cdef const int64_t* offsets = <int64_t*>self.offsets.data
        cdef list names = self.strings.names()
        cdef Buffer numbers = Buffer(), bounds = Buffer()
        bounds.write_int64(0)
        self.write_rows(self.own_numbers(), numbers, bounds)
        cdef const int32_t* flat = <int32_t*>numbers.data
        cdef const int64_t* ends = <int64_t*>bounds.data
        cdef index s, t, k
        return [
            [
                [names[flat[k]] for k in range(ends[t], ends[t + 1])]
                for t in range(offsets[s], offsets[s + 1])
            ]
            for s in range(count_sequences(self.offsets))
        ]

    cdef int write_rows(self, Buffer columns, Buffer ids, Buffer indptr) except -1:
        """Add a row for each token to a sparse matrix: its names' `columns`, unless ABSENT.

        Each rule takes a block of tokens at a time, and so reads its codes in order.
        """
        cdef const Rule* rules = <Rule*>self.rules.data
        cdef index n_rules = self.rules.size // sizeof(Rule), n_ids = ids.size // sizeof(int32_t)
        cdef index r, t, first, n, size, block = min(BLOCK_CELLS // self.most + 1, <index>MOST_IN_BLOCK)
        cdef Buffer scratch = Buffer.__new__(Buffer)
        cdef int32_t* rows = scratch.extend_int32(min(block, self.n_tokens) * self.most)
        cdef int32_t* row_ends[MOST_IN_BLOCK]
        cdef int32_t* column_of = <int32_t*>columns.data
        cdef int32_t* out = ids.extend_int32(self.most_in_all) - n_ids
        cdef int64_t* ends = <int64_t*>indptr.extend(self.n_tokens * sizeof(int64_t))
        with nogil:
            for r in range(n_rules):
                if rules[r].skips_absent:
                    column_of[rules[r].first + ABSENT] = ABSENT
            for first from 0 <= first < self.n_tokens by block:
                n = min(block, self.n_tokens - first)
                for t in range(n):
                    row_ends[t] = rows + t * self.most
                for r in range(n_rules):
                    apply(rules[r], first, n, column_of, row_ends)
                for t in range(n):
                    size = row_ends[t] - (rows + t * self.most)
                    memcpy(out + n_ids, rows + t * self.most, size * sizeof(int32_t))
                    n_ids += size
                    ends[first + t] = n_ids
        ids.size = n_ids * sizeof(int32_t)
        return 0

    cdef Buffer own_numbers(self):
        """The columns that make `write_rows` give each name's own number."""
        cdef Buffer buffer = Buffer()
        cdef int32_t* numbers = buffer.extend_int32(self.strings.size)
        cdef int32_t k
        for k in range(self.strings.size):
            numbers[k] = k
        return buffer

    cdef Field own(self, Field field):
        """The field, once it is clear that its codes can be read for each of our tokens."""
        if field is None or field.offsets is not self.offsets or field.n_tokens() != self.n_tokens:
            raise ValueError("the field is not of this batch")
        return field

    cdef Groups groups_at(self, dict lists):
        cdef Groups groups = Groups(self)
        cdef index position
        for position, names in lists.items():
            if not 0 <= position < self.n_tokens:
                raise IndexError(position)
            groups.codes[position] = groups.add(names)
        return groups

    cdef int add_parts(self, tuple parts, otherwise) except -1:
        if len(parts) not in (2, 3):
            return self.add_joined(parts, otherwise)
        after = parts[2] if len(parts) == 3 else ""
        return self.add_single(encode(parts[0]), self.own(parts[1]), encode(after), otherwise)

    cdef int add_single(self, Text before, Field field, Text after, otherwise) except -1:
        cdef Rule rule = self.new_rule(field.buffer, otherwise)
        self.strings.append_each(before, field.distinct, after)
        return self.add_rule(rule, 1, self.n_tokens)

    cdef int add_joined(self, tuple parts, otherwise) except -1:
        cdef Buffer buffer = Buffer.__new__(Buffer)
        cdef int32_t* codes = buffer.extend_int32(self.n_tokens)
        cdef Rule rule = self.new_rule(buffer, otherwise)
        cdef Join join = Join.__new__(Join, self, parts)
        cdef Combination* seen
        cdef index t
        for t in range(self.n_tokens):
            seen = &join.seen[join.keys[t] * 0x9E3779B97F4A7C15ULL >> 40 & join.mask]
            if seen.key != join.keys[t]:
                seen[0] = Combination(join.keys[t], ABSENT)
                if join.has_values(t):
                    join.write(t, self.strings.text)
                    seen.code = <int32_t>self.strings.close() - rule.first
            codes[t] = seen.code
        return self.add_rule(rule, 1, self.n_tokens)

    cdef Rule new_rule(self, Buffer codes, otherwise) except *:
        """A rule whose names come next in `strings`, after the one for ABSENT."""
        self.strings.append(encode(otherwise or ""))
        self.kept.append(codes)
        return Rule(<int32_t*>codes.data, NULL, <int32_t>self.strings.size, otherwise is None)

    cdef int add_rule(self, Rule rule, index most, index most_in_all) except -1:
        (<Rule*>self.rules.extend(sizeof(Rule)))[0] = rule
        self.most += most
        self.most_in_all += most_in_all
        return 0


@cython.final
cdef class Groups:
    """A rule that gives each token a group of names, while those are being written.

    The groups are numbered from 0. A token's is its code in the field or, without one, in `codes`.
    """

    cdef Names names
    cdef Buffer buffer, bounds
    cdef int32_t* codes

    def __init__(self, Names names not None, Field field=None, otherwise=None):
        self.names, self.bounds = names, Buffer.__new__(Buffer)
        if field is None:
            self.buffer = Buffer.__new__(Buffer)
            memset(self.buffer.extend_int32(names.n_tokens), ABSENT, names.n_tokens * sizeof(int32_t))
        else:
            self.buffer = field.buffer
        self.codes = <int32_t*>self.buffer.data
        self.close()
        self.add([] if otherwise is None else [otherwise])  # the group of the code ABSENT

    cdef inline int write(self, Text start, Text rest) except -1:
        """Add a name to the group that is open."""
        self.names.strings.text.write(start)
        self.names.strings.append(rest)
        return 0

    cdef inline int32_t close(self) except? -1:
        """End a group, and return its number."""
        self.bounds.extend_int32(1)[0] = <int32_t>self.names.strings.size
        return <int32_t>(self.bounds.size // sizeof(int32_t)) - 3

    cdef int32_t add(self, names) except? -1:
        for name in names:
            self.names.strings.text.write_str(name)
            self.names.strings.close()
        return self.close()

    cdef int finish(self) except -1:
        cdef Rule rule = self.names.new_rule(self.buffer, None)
        cdef index t, size, largest = 0, total = 0
        self.names.kept.append(self.bounds)
        rule.bounds = <int32_t*>self.bounds.data + 1
        for t in range(self.names.n_tokens):
            size = rule.bounds[self.codes[t] + 1] - rule.bounds[self.codes[t]]
            largest, total = max(largest, size), total + size
        return self.names.add_rule(rule, largest, total) if total else 0


cdef struct Part:  # a field's value, and the text that follows it
    const int32_t* codes
    void* distinct  # its Vocabulary
    Text after


cdef struct Combination:  # of the parts' values
    uint64_t key
    int32_t code


@cython.final
@cython.freelist(4)
cdef class Join:
    """Names made of several fields' values. The texts and fields must outlast it.

    Tokens that have the same key have the same values. A small table remembers a name for each
    hash of a key. What it has forgotten is only written again, so it needs no probing.
    """

    cdef Buffer memory
    cdef Text before
    cdef Part* parts
    cdef uint64_t* keys
    cdef Combination* seen
    cdef index n_parts, mask

    def __cinit__(self, Names names, tuple parts):
        cdef index k, n_slots = 1, n_tokens = names.n_tokens
        cdef Field field
        while n_slots < min(n_tokens, <index>MOST_REMEMBERED):
            n_slots *= 2
        self.n_parts, self.mask, self.before = len(parts) // 2, n_slots - 1, encode(parts[0])
        self.memory = Buffer.__new__(Buffer)
        self.seen = <Combination*>self.memory.extend(
            n_slots * sizeof(Combination) + n_tokens * sizeof(uint64_t) + self.n_parts * sizeof(Part)
        )
        self.keys = <uint64_t*>(self.seen + n_slots)
        self.parts = <Part*>(self.keys + n_tokens)
        memset(self.seen, ABSENT, n_slots * sizeof(Combination))  # no key has all its bits set
        for k in range(self.n_parts):
            field = names.own(parts[2 * k + 1])
            after = parts[2 * k + 2] if 2 * k + 2 < len(parts) else ""
            self.parts[k] = Part(field.codes(), <void*>field.distinct, encode(after))
        self.write_keys(n_tokens)

    cdef void write_keys(self, index n_tokens) noexcept:
        """A key has a few bits for each part's code. If those do not fit, it is the token's number."""
        cdef uint64_t* keys = self.keys
        cdef const int32_t* codes
        cdef index k, t, shift, n_bits = 0
        memset(keys, 0, n_tokens * sizeof(uint64_t))
        for k in range(self.n_parts):
            codes, shift = self.parts[k].codes, n_bits
            while (<Vocabulary>self.parts[k].distinct).size >> (n_bits - shift):
                n_bits += 1
            if n_bits > 63:
                for t in range(n_tokens):
                    keys[t] = t
                return
            for t in range(n_tokens):
                keys[t] |= <uint64_t><uint32_t>(codes[t] - ABSENT) << shift

    cdef inline bint has_values(self, index t) noexcept:
        cdef index k
        for k in range(self.n_parts):
            if self.parts[k].codes[t] == ABSENT:
                return False
        return True

    cdef inline int write(self, index t, Buffer out) except -1:
        cdef index k
        out.write(self.before)
        for k in range(self.n_parts):
            out.write((<Vocabulary>self.parts[k].distinct).get(self.parts[k].codes[t]))
            out.write(self.parts[k].after)
        return 0
