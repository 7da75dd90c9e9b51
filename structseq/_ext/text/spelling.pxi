# Strings made from a word's spelling. Each function writes one to `out`, and says if there is one.
#
# They work on UTF-8, and leave Unicode's tables to Python. Stored models depend on their output.
#
# Needs strings.pxi and vocabulary.pxi.

import unicodedata

ctypedef bint (*Rewrite)(Text word, index n, Buffer out) except -1

cdef enum:
    SHAPED_CHARACTERS = 40  # the rest of a word adds nothing to its shape

cdef enum:
    UPPER = 1
    LOWER = 2

KIND_OF_CATEGORY = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "So": "\u263a", "Mn": "", "Mc": ""}

# The kinds met so far, and for each code point 1 + its kind's number, or 0 until it is met. Both
# are bounded by the size of Unicode, and are written only while the GIL is held.
cdef Vocabulary kinds = Vocabulary()
cdef int32_t kind_numbers[0x110000]


def shape(str word not None, index run=1):
    """Each character's kind, with runs cut at `run`: "McKay-2000" is "XxXx-d" for 1."""
    cdef Buffer text = Buffer(), out = Buffer()
    text.write_str(word)
    write_shape(text.text(), run, out)
    return decode(out.text())


cdef bint write_lowered(Text word, index unused, Buffer out) except -1:
    cdef index k
    cdef char* lower
    if is_ascii(word):
        lower = out.extend(word.size)
        for k in range(word.size):
            lower[k] = word.data[k] + 32 if c"A" <= word.data[k] <= c"Z" else word.data[k]
    else:
        out.write_str(decode(word).lower())
    return True


cdef bint write_casefolded(Text word, index unused, Buffer out) except -1:
    if is_ascii(word):
        return write_lowered(word, 0, out)
    out.write_str(decode(word).casefold())
    return True


cdef bint write_zeroed(Text word, index unused, Buffer out) except -1:
    """With 0 for each digit."""
    cdef index start, place = 0
    cdef Py_UCS4 character
    while place < word.size:
        start, character = place, next_character(word, &place)
        if "0" <= character <= "9" or character > 127 and character.isdecimal():
            out.extend(1)[0] = b"0"
        else:
            out.write(Text(word.data + start, place - start))
    return True


cdef bint write_key(Text word, index unused, Buffer out) except -1:
    """Without case, except that "WHO" is not "who", and without NUL, which ends a key."""
    cdef index k
    if cases_of(word) == UPPER:
        out.write(word)
    else:
        write_casefolded(word, 0, out)
    for k in range(out.size):
        if out.data[k] == 0:
            text = decode(out.text()).replace("\0", "\ufffd")
            out.size = 0
            out.write_str(text)
            break
    return True


cdef bint write_gap(Text token, index unused, Buffer out) except -1:
    """The space or line end that a token of raw text starts with, or nothing."""
    out.write(Text(token.data, token.size > 0 and is_gap(token.data[0])))
    return True


cdef bint write_stripped(Text token, index n, Buffer out) except -1:
    """Up to n characters, from the first that is no gap."""
    while token.size and is_gap(token.data[0]):
        token = Text(token.data + 1, token.size - 1)
    write_prefix(token, n, out)
    return True


cdef bint write_beyond_ascii(Text word, index unused, Buffer out) except -1:
    out.write(word)
    return not is_ascii(word)


cdef bint write_prefix(Text word, index n, Buffer out) except -1:
    """The first n characters, if there are so many."""
    cdef index stop = 0
    while n > 0 and stop < word.size:
        next_character(word, &stop)
        n -= 1
    out.write(Text(word.data, stop))
    return n == 0


cdef bint write_suffix(Text word, index n, Buffer out) except -1:
    """The last n characters, if there are so many."""
    cdef index start = word.size
    while n > 0 and start > 0:
        start -= 1
        if not is_continuation(word.data[start]):
            n -= 1
    out.write(Text(word.data + start, word.size - start))
    return n == 0


cdef bint write_ending(Text word, index n, Buffer out) except -1:
    """The last n characters, or all of a shorter word."""
    write_suffix(word, n, out)
    return True


cdef bint write_shape(Text word, index run, Buffer out) except -1:
    cdef index kind, last_kind = ABSENT, n_same = 0, n_characters = 0, place = 0
    while place < word.size and n_characters < SHAPED_CHARACTERS:
        kind = kind_of(next_character(word, &place))
        n_characters += 1
        if kind != last_kind:
            last_kind, n_same = kind, 0
        if n_same < run:
            out.write(kinds.get(kind))
            n_same += 1
    return True


cdef inline index kind_of(Py_UCS4 character) except -1:
    cdef index number = kind_numbers[<index>character] - 1
    if number == ABSENT:
        number = kinds.add_str(name_of_kind(character))
        kind_numbers[<index>character] = <int32_t>number + 1
    return number


cdef str name_of_kind(str character):
    category = unicodedata.category(character)
    if category in ("Lo", "Lm"):  # a script without case is told by its name: HIRAGANA, CJK, ...
        return unicodedata.name(character, "?")[:3].lower() + "_"
    return KIND_OF_CATEGORY.get(category, character)


cdef inline Py_UCS4 next_character(Text word, index* place) noexcept:
    """The character that starts at `place`, which moves on to the next."""
    cdef uint32_t point = <unsigned char>word.data[place[0]]
    # In UTF-8 the first byte's high bits give the length, and each further byte holds six bits.
    if point >= 0xF0:
        point &= 0x07
    elif point >= 0xE0:
        point &= 0x0F
    elif point >= 0xC0:
        point &= 0x1F
    place[0] += 1
    while place[0] < word.size and is_continuation(word.data[place[0]]):
        point = (point << 6) | (word.data[place[0]] & 0x3F)
        place[0] += 1
    return point


cdef inline int cases_of(Text word) noexcept:
    """UPPER, LOWER, both or neither. A letter of title case is both."""
    cdef index place = 0
    cdef int cases = 0
    cdef Py_UCS4 character
    while place < word.size:
        character = next_character(word, &place)
        if character < 128:
            cases |= UPPER * ("A" <= character <= "Z") | LOWER * ("a" <= character <= "z")
        elif character.isupper():
            cases |= UPPER
        elif character.islower():
            cases |= LOWER
        elif character.istitle():
            cases |= UPPER | LOWER
    return cases


cdef inline Py_UCS4 first_character(Text word) noexcept:
    """NUL, if the word is empty."""
    cdef index place = 0
    if word.size == 0:
        return 0
    return next_character(word, &place)


cdef inline bint is_gap(char byte) noexcept:
    return byte == b" " or byte == b"\n"


cdef inline bint is_continuation(char byte) noexcept:
    return (byte & 0xC0) == 0x80


cdef inline bint is_ascii(Text word) noexcept:
    cdef index k
    for k in range(word.size):
        if word.data[k] & 0x80:
            return False
    return True
