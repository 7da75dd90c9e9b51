# What the rest of a sequence shows about a token: what it is written together with, what it
# abbreviates, and how it is used elsewhere. Stored models depend on all of it.
#
# Needs spelling.pxi, fields.pxi and names.pxi.

cdef enum:
    LONGEST_COMPOUND = 8       # tokens
    LONGEST_ABBREVIATION = 10  # characters
    MENTIONS = 5               # of a word, whose neighbours the others learn


def compounds(Field word not None, Field gap not None, Field unspaced not None):
    """The tokens with no gap between them as one string, less the punctuation around it.

    So each of `I`, `-` and `2` in "(I-2)," has "I-2". A run that starts with a token of the field
    `unspaced` has none.
    """
    cdef const int64_t* offsets = <int64_t*>word.offsets.data
    cdef Field field = word.without_values()
    cdef int32_t* codes = field.codes()
    cdef Buffer text = Buffer.__new__(Buffer)
    cdef index s, t, first, stop, start
    cdef int32_t code
    word.check_beside(gap)
    word.check_beside(unspaced)
    for s in range(count_sequences(word.offsets)):
        start = offsets[s]
        while start < offsets[s + 1]:
            first, stop = start, start + 1
            while stop < offsets[s + 1] and gap.text_at(stop).size == 0:
                stop += 1
            start = stop
            while stop - first > 1 and not first_character(word.text_at(first)).isalnum():
                first += 1
            while stop - first > 1 and not first_character(word.text_at(stop - 1)).isalnum():
                stop -= 1
            if 1 < stop - first <= LONGEST_COMPOUND and unspaced.codes()[first] == ABSENT:
                text.size = 0
                for t in range(first, stop):
                    text.write(word.text_at(t))
                code = <int32_t>field.distinct.add(text.text())
                for t in range(first, stop):
                    codes[t] = code
    return field


def abbreviations(Field word not None, Field form not None):
    """A pair (first, position) wherever a sequence first defines one, as in "Wilson disease (WD)".

    The abbreviation is at `position`, and stands for the tokens from `first` up to the bracket.
    """
    cdef const int64_t* offsets = <int64_t*>word.offsets.data
    cdef const int32_t* codes = word.codes()
    cdef index s, t, first, bracket = word.distinct.number_of(Text("(", 1))
    cdef list found = []
    cdef set defined = set()
    word.check_beside(form)
    if bracket == ABSENT:
        return found
    for s in range(count_sequences(word.offsets)):
        defined.clear()
        for t in range(offsets[s] + 2, offsets[s + 1]):
            if codes[t - 1] == bracket and codes[t] not in defined:
                short = decode(word.text_at(t))
                if len(short) <= LONGEST_ABBREVIATION and short != short.lower():
                    first = long_form(form, offsets[s], t)
                    if first != ABSENT:
                        defined.add(codes[t])
                        found.append((first, t))
    return found


cdef index long_form(Field form, index start, index position) except -2:
    """The nearest word that has the abbreviation's initial, and is followed by its other letters."""
    cdef str short = decode(form.text_at(position)), spelling = "", word
    cdef index first
    for first in range(position - 2, max(position - 7 - len(short), start - 1), -1):
        word = decode(form.text_at(first))
        spelling = word + spelling
        if word and word[0] == short[0] and is_subsequence(short, spelling):
            return first
    return ABSENT


cdef bint is_subsequence(str letters, str text) except -1:
    cdef index n_found = 0
    cdef Py_UCS4 character
    for character in text:
        if n_found < len(letters) and character == letters[n_found]:
            n_found += 1
    return n_found == len(letters)


cdef struct Usage:  # of one word, in the latest sequence that has it
    int32_t sequence, count, group
    int32_t lower   # the code of its lower case, if it is capitalised and that is in the batch
    bint is_capitalised
    int64_t mentions[MENTIONS]


def add_mentions(Names names not None, Field word, Field before, Field after):
    """A capitalised word learns its first mentions' neighbours, and if it has a lower case."""
    names.own(word)
    cdef const int64_t* offsets = <int64_t*>word.offsets.data
    cdef Buffer memory = usages_of(word)
    cdef Usage* usages = <Usage*>memory.data + 1
    cdef Usage* usage
    cdef Groups groups = Groups(names)
    cdef const int32_t* codes = word.codes()
    cdef index s, t
    word.check_beside(before)
    word.check_beside(after)
    for s in range(count_sequences(word.offsets)):
        for t in range(offsets[s], offsets[s + 1]):
            usage = &usages[codes[t]]
            if usage.sequence != s:
                usage.sequence, usage.count, usage.group = <int32_t>s, 0, ABSENT
            if usage.is_capitalised:
                if usage.count < MENTIONS:
                    usage.mentions[usage.count] = t
                    usage.count += 1
        for t in range(offsets[s], offsets[s + 1]):
            usage = &usages[codes[t]]
            if usage.is_capitalised:
                if usage.group == ABSENT:
                    if usage.lower != ABSENT and usages[usage.lower].sequence == s:
                        groups.write(encode("also lower case"), Text(NULL, 0))
                    if usage.count > 1:
                        write_neighbours(groups, usage, before, after)
                    usage.group = groups.close()
                groups.codes[t] = usage.group
    groups.finish()


cdef Buffer usages_of(Field word):
    """One for ABSENT, and then one for each of the field's values."""
    cdef Buffer memory = Buffer.__new__(Buffer), lower = Buffer.__new__(Buffer)
    cdef Usage* usages = <Usage*>memory.extend((word.distinct.size + 1) * sizeof(Usage)) + 1
    cdef index code
    for code in range(ABSENT, word.distinct.size):
        usages[code].sequence = usages[code].lower = ABSENT
        usages[code].is_capitalised = (
            code != ABSENT and first_character(word.distinct.get(code)).isupper()
        )
        if usages[code].is_capitalised:
            lower.size = 0
            write_lowered(word.distinct.get(code), 0, lower)
            usages[code].lower = <int32_t>word.distinct.number_of(lower.text())
    return memory


cdef int write_neighbours(Groups groups, const Usage* usage, Field before, Field after) except -1:
    cdef index k
    for k in range(usage.count):
        if is_first_with_its_value(before, usage.mentions, k):
            groups.write(encode("once after="), before.text_at(usage.mentions[k]))
        if is_first_with_its_value(after, usage.mentions, k):
            groups.write(encode("once before="), after.text_at(usage.mentions[k]))
    return 0


cdef inline bint is_first_with_its_value(Field field, const int64_t* tokens, index k) noexcept:
    cdef index earlier
    for earlier in range(k):
        if field.codes()[tokens[earlier]] == field.codes()[tokens[k]]:
            return False
    return True
