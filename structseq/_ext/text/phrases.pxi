# Finding known phrases among a batch's tokens. A phrase is its tokens, with NUL between them.
#
# Needs strings.pxi, vocabulary.pxi and fields.pxi.

cdef struct Match:
    int64_t first, stop, number

cdef struct Mark:
    int64_t token, code

# A token's place in a phrase, and that phrase's length up to 4. They are in alphabetical order.
PLACES = "B2", "B3", "B4", "E2", "E3", "E4", "I", "S"

cdef enum:
    BEGINS = 0
    ENDS = 3
    INSIDE = 6
    SINGLE = 7
    LONGEST_NAMED = 4


@cython.final
cdef class PhraseTable:
    """Every beginning of a phrase is in one hash table, so a token costs a look-up or two.

    Each phrase has a number, such as its place or its label. Of equal phrases, the first is found.
    """

    cdef Vocabulary beginnings
    cdef Buffer numbers  # int32: for each beginning, the number of the phrase that it is, or ABSENT

    def __init__(self, phrases, numbers):
        cdef Buffer text = Buffer()
        cdef index k, beginning
        self.beginnings, self.numbers = new_vocabulary(len(phrases)), Buffer()
        for phrase, number in zip(phrases, numbers, strict=True):
            text.size = 0
            text.write_str(phrase)
            for k in range(text.size):
                if text.data[k] == 0:
                    self.add_beginning(Text(text.data, k))
            beginning = self.add_beginning(text.text())
            if (<int32_t*>self.numbers.data)[beginning] == ABSENT:
                (<int32_t*>self.numbers.data)[beginning] = number

    def matches(self, Field keys not None):
        """A row of (first token, stop, number) for every match, in order."""
        cdef Buffer found = self.find(keys)
        return np.ndarray((found.size // sizeof(Match), 3), INT64, found)

    cdef index add_beginning(self, Text text) except -1:
        cdef index number = self.beginnings.add(text)
        if number * <index>sizeof(int32_t) == self.numbers.size:
            self.numbers.extend_int32(1)[0] = ABSENT
        return number

    cdef Buffer find(self, Field keys):
        cdef const int64_t* offsets = <int64_t*>keys.offsets.data
        cdef const int32_t* codes = keys.codes()
        cdef const int32_t* numbers = <int32_t*>self.numbers.data
        cdef Buffer found = Buffer.__new__(Buffer), text = Buffer.__new__(Buffer)
        cdef Buffer scratch = Buffer.__new__(Buffer)
        cdef int32_t* alone = scratch.extend_int32(keys.distinct.size)  # each key as a beginning
        cdef index s, first, stop, beginning
        self.beginnings.find(keys.distinct, alone)
        for s in range(count_sequences(keys.offsets)):
            for first in range(offsets[s], offsets[s + 1]):
                if codes[first] == ABSENT or alone[codes[first]] == ABSENT:
                    continue
                beginning, stop, text.size = alone[codes[first]], first + 1, 0
                text.write(keys.distinct.get(codes[first]))
                while beginning != ABSENT:
                    if numbers[beginning] != ABSENT:
                        (<Match*>found.extend(sizeof(Match)))[0] = Match(
                            first, stop, numbers[beginning]
                        )
                    if stop == offsets[s + 1] or codes[stop] == ABSENT:
                        break
                    text.extend(1)[0] = 0
                    text.write(keys.distinct.get(codes[stop]))
                    beginning, stop = self.beginnings.number_of(text.text()), stop + 1
        return found


def place_marks(Field like not None, const int64_t[:, :] spans, list names not None):
    """For each token, its places in the spans that it is part of, between tabs.

    A span is a row of (first token, stop, label). Place p is written as names[p * n + label],
    where there are n labels.
    """
    cdef index k, t, length, n_labels = len(names) // len(PLACES)
    cdef Buffer marks = Buffer.__new__(Buffer)
    cdef int64_t first, stop, label, place
    if spans.shape[1] != 3:
        raise ValueError("a span has three numbers")
    for k in range(spans.shape[0]):
        first, stop, label = spans[k, 0], spans[k, 1], spans[k, 2]
        if not (0 <= first < stop <= like.n_tokens() and 0 <= label < n_labels):
            raise ValueError("a span has no label, or lies outside the batch")
        length = min(stop - first, <index>LONGEST_NAMED)
        for t in range(first, stop):
            if length == 1:
                place = SINGLE
            elif t == first:
                place = BEGINS + length - 2
            elif t == stop - 1:
                place = ENDS + length - 2
            else:
                place = INSIDE
            (<Mark*>marks.extend(sizeof(Mark)))[0] = Mark(t, place * n_labels + label)
    return field_of_marks(like, marks, names)


cdef Field field_of_marks(Field like, Buffer buffer, list names):
    """Each token's distinct marks by name, in the order of their codes. Most tokens have ""."""
    cdef Mark* marks = <Mark*>buffer.data
    cdef index k, n_marks = buffer.size // sizeof(Mark)
    cdef Field field = new_field(new_vocabulary(0), like.offsets)
    cdef Buffer text = Buffer.__new__(Buffer)
    cdef int32_t* codes = field.buffer.extend_int32(like.n_tokens())
    memset(codes, 0, field.buffer.size)
    field.distinct.add(text.text())
    qsort(marks, n_marks, sizeof(Mark), compare_marks)
    for k in range(n_marks):
        if k == 0 or compare_marks(&marks[k], &marks[k - 1]):
            if text.size:
                text.extend(1)[0] = b"\t"
            text.write_str(names[marks[k].code])
        if k + 1 == n_marks or marks[k + 1].token != marks[k].token:
            codes[marks[k].token] = <int32_t>field.distinct.add(text.text())
            text.size = 0
    return field


cdef int compare_marks(const void* first, const void* second) noexcept nogil:
    cdef const Mark* a = <const Mark*>first
    cdef const Mark* b = <const Mark*>second
    cdef int64_t difference = a.token - b.token if a.token != b.token else a.code - b.code
    return (difference > 0) - (difference < 0)
