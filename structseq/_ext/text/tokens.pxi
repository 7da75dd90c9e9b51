# TokenRule raw text into tokens. A token is a run of characters that belong together, and ends where
# the grapheme of its last letter or digit does.
#
# Needs strings.pxi.

cpdef enum Trait:  # what the rules ask of a character
    KNOWN = 1            # the others have been worked out
    SPACE = 2
    BLANK = 4            # a space that can carry an accent
    JOINS = 8            # to the character before it, as an accent does
    SOLITARY = 16        # between two such characters, a grapheme always ends
    LETTER = 32          # of a script that has spaces
    IN_WORD = 64
    DIGIT = 128
    SIGIL = 256          # opens a compound, as in "#tag"
    APOSTROPHE = 512
    IN_COMPOUND = 1024
    LINKS = 2048         # to a letter or digit, as in "IL-2"
    LINKS_DIGITS = 4096  # as in "1,000"

cpdef enum TokenRule:
    WORDS
    COMPOUNDS
    WHITESPACE
    CHARACTERS

cdef enum:
    ALPHANUMERIC = 32 | 128
    N_CODE_POINTS = 0x110000


@cython.final
cdef class Alphabet:
    """Unicode's tables, as `traits_of(character)` and `grapheme_end(text, start)` give them.

    A character's traits are asked for once. They are written only while the GIL is held.
    """

    cdef object traits_of, grapheme_end
    cdef uint16_t* traits

    def __cinit__(self, traits_of, grapheme_end):
        self.traits_of, self.grapheme_end = traits_of, grapheme_end
        self.traits = <uint16_t*>calloc(N_CODE_POINTS, sizeof(uint16_t))
        if self.traits == NULL:
            raise MemoryError()

    def __dealloc__(self):
        free(self.traits)

    def cut(self, str text not None, TokenRule rule, index start, index most):
        """Up to `most` tokens from `start` on, as bytes: each one's start and stop, in int64."""
        cdef Scan scan = Scan.__new__(Scan)
        scan.alphabet, scan.text, scan.characters = self, text, characters_of(text)
        cdef Buffer offsets = Buffer.__new__(Buffer)
        cdef index stop
        start = max(start, 0)
        while start < scan.characters.size and most > 0:
            if not scan.shows(start):
                start += 1
                continue
            stop = scan.token_end(rule, start)
            offsets.write_int64(start)
            offsets.write_int64(stop)
            start, most = stop, most - 1
        return offsets.data[:offsets.size]

    cdef inline int traits_at(self, Py_UCS4 character) except -1:
        return self.traits[<index>character] or self.learn(character)

    cdef int learn(self, Py_UCS4 character) except -1:
        self.traits[<index>character] = self.traits_of(character) | KNOWN
        return self.traits[<index>character]


@cython.final
cdef class Scan:
    """The rules, on one text."""

    cdef Alphabet alphabet
    cdef str text
    cdef Characters characters

    cdef inline int has(self, index place, int traits) except -1:
        """Those of these traits that the character has. Outside the text there are none."""
        if not 0 <= place < self.characters.size:
            return 0
        return self.alphabet.traits_at(character_at(self.characters, place)) & traits

    cdef inline bint shows(self, index place) except -1:
        """Whether a visible grapheme starts here: a space is one only if it carries an accent."""
        if self.has(place, SPACE):
            return self.has(place, BLANK) != 0 and self.has(place + 1, JOINS) != 0
        return place < self.characters.size

    cdef inline index token_end(self, TokenRule rule, index start) except -1:
        if rule == WORDS:
            return self.grapheme_end(self.last_of_word(start))
        if rule == COMPOUNDS:
            return self.grapheme_end(self.last_of_compound(start))
        start = self.grapheme_end(start)
        while rule == WHITESPACE and self.shows(start):
            start = self.grapheme_end(start)
        return start

    cdef inline index last_of_word(self, index place) except -1:
        """The last letter of a run of letters, or the last digit of a run of digits."""
        cdef index last = place
        cdef int traits
        if self.has(place, LETTER):
            while (traits := self.has(place + 1, IN_WORD | LETTER)):
                place += 1
                if traits & LETTER:
                    last = place
        elif self.has(place, DIGIT):
            while self.has(last + 1, DIGIT):
                last += 1
        return last

    cdef inline index last_of_compound(self, index place) except -1:
        cdef index last = place
        if self.opens_compound(place):
            while self.continues_compound(place + 1):
                place += 1
                if self.has(place, ALPHANUMERIC):
                    last = place
        return last

    cdef inline bint opens_compound(self, index place) except -1:
        if self.has(place, SIGIL):
            return self.has(place + 1, ALPHANUMERIC) != 0
        if self.has(place, APOSTROPHE):  # as in "Ivo's"
            return self.has(place - 1, IN_WORD) != 0 and self.has(place + 1, LETTER) != 0
        return self.has(place, ALPHANUMERIC) != 0

    cdef inline bint continues_compound(self, index place) except -1:
        if self.has(place, LINKS):
            return self.has(place + 1, ALPHANUMERIC) != 0
        if self.has(place, LINKS_DIGITS):
            return self.has(place - 1, DIGIT) != 0 and self.has(place + 1, DIGIT) != 0
        return self.has(place, IN_COMPOUND) != 0

    cdef inline index grapheme_end(self, index start) except -1:
        if start + 1 == self.characters.size:
            return start + 1
        if self.has(start, SOLITARY) and self.has(start + 1, SOLITARY):
            return start + 1
        return self.alphabet.grapheme_end(self.text, start)
