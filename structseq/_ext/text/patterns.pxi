# The patterns of Wapiti's `%t` and `%m` macros, matched in time linear in the word.
#
# Needs strings.pxi.

cdef struct Item:
    Py_UCS4 test       # "." for any character, "=" for `character`, or the letter of a class
    Py_UCS4 character
    Py_UCS4 repeat     # "1", "?" or "*"


@cython.final
cdef class Matcher:
    """A parsed pattern: a (test, character, repeat) for each of its items."""

    cdef Buffer items
    cdef bint at_start, at_end

    def __init__(self, items, bint at_start, bint at_end):
        self.items, self.at_start, self.at_end = Buffer(), at_start, at_end
        for test, character, repeat in items:
            (<Item*>self.items.extend(sizeof(Item)))[0] = Item(test, character, repeat)

    def search(self, str word not None):
        """The leftmost match. As in Wapiti, `?` takes a character if it can and `*` if it must."""
        # The items are taken from the last to the first. For item k and all after it, ends[i] is
        # where a match that starts at character i stops, or ABSENT; later[i] is that for k + 1.
        cdef index i, k, taking, size = len(word)
        cdef Buffer buffer = Buffer()
        cdef index* ends = <index*>buffer.extend(2 * (size + 1) * sizeof(index))
        cdef index* later = ends + size + 1
        cdef Item item
        for i in range(size + 1):
            ends[i] = ABSENT if self.at_end and i < size else i
        for k in reversed(range(<index>(self.items.size // sizeof(Item)))):
            item = (<Item*>self.items.data)[k]
            ends, later = later, ends
            for i in reversed(range(size + 1)):
                taking = ABSENT
                if i < size and passes(word[i], item):
                    taking = ends[i + 1] if item.repeat == "*" else later[i + 1]
                if item.repeat == "*":
                    ends[i] = taking if later[i] == ABSENT else later[i]
                elif item.repeat == "?":
                    ends[i] = later[i] if taking == ABSENT else taking
                else:
                    ends[i] = taking
        for i in range(1 if self.at_start else size + 1):
            if ends[i] != ABSENT:
                return word[i:ends[i]]
        return None


cdef inline bint passes(Py_UCS4 character, Item item) except -1:
    if item.test == ".":
        return True
    if item.test == "=":
        return character == item.character
    if "A" <= item.test <= "Z":  # a class's capital letter stands for all that is not in it
        return not is_in_class(character, <uint32_t>item.test + (c"a" - c"A"))
    return is_in_class(character, item.test)


cdef bint is_in_class(Py_UCS4 character, Py_UCS4 letter) except -1:
    if letter == "a":
        return character.isalpha()
    if letter == "d":
        return character.isdigit()
    if letter == "l":
        return character.islower()
    if letter == "s":
        return character.isspace()
    if letter == "u":
        return character.isupper()
    if letter == "w":
        return character.isalnum()
    return not character.isalnum() and unicodedata.category(character)[0] in "PS"  # the class p
