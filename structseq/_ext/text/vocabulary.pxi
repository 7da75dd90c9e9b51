# Distinct strings in a hash table with linear probing, which is never more than half full.
#
# Needs strings.pxi.

cdef enum:
    TOGETHER = 128  # strings that are looked up at once, so that their cache misses overlap


cdef struct Slot:
    uint32_t hash
    int32_t number  # ABSENT in an empty slot


cdef inline uint32_t hash_of(Text text) noexcept nogil:
    """Multiply and shift, eight bytes at a time. The last word may overlap the one before."""
    cdef uint64_t odd = 0x9E3779B97F4A7C15ULL, state = text.size * odd
    cdef index k = 0
    while k + 8 < text.size:
        state = (state ^ word_at(text.data + k)) * odd
        state ^= state >> 32
        k += 8
    state = (state ^ last_word(text)) * odd
    return <uint32_t>(((state ^ (state >> 32)) * odd) >> 32)


cdef inline bint are_equal(Text a, Text b) noexcept nogil:
    cdef index k = 0
    if a.size != b.size:
        return False
    while k + 8 < a.size:
        if word_at(a.data + k) != word_at(b.data + k):
            return False
        k += 8
    return last_word(a) == last_word(b)


cdef inline uint64_t word_at(const char* data) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, data, 8)
    return word


cdef inline uint64_t last_word(Text text) noexcept nogil:
    """The last eight bytes, or a word that holds every byte of a shorter text."""
    cdef const unsigned char* data = <const unsigned char*>text.data
    cdef index n = text.size
    cdef uint32_t first, last
    if n >= 8:
        return word_at(text.data + n - 8)
    if n >= 4:
        memcpy(&first, data, 4)
        memcpy(&last, data + n - 4, 4)
        return <uint64_t>first << 32 | last
    if n > 0:
        return data[0] << 16 | data[n // 2] << 8 | data[n - 1]
    return 0


@cython.final
@cython.no_gc
cdef class Vocabulary(Strings):
    """Numbers strings in order of first appearance. String k is text[ends[k - 1]:ends[k]].

    Threads can share one that no longer grows.
    """

    cdef Buffer table
    cdef Slot* slots
    cdef index mask  # the number of slots, less one

    def __init__(self, text=b"", ends=()):
        self.reserve(len(ends))
        if len(ends):
            self.numbers(text, ends, True)
            if self.size != len(ends):
                raise ValueError("the attribute names are damaged")

    def __reduce__(self):
        return Vocabulary, self.arrays()

    def arrays(self):
        """The arguments that rebuild it."""
        ends = np.frombuffer(self.bounds, np.int64)[1:]
        return np.frombuffer(self.text, np.uint8).copy(), ends.copy()

    def numbers(self, text, ends, bint grow):
        """The number of each name in another's `arrays`. A new one is added if `grow`, or is -1."""
        cdef Strings strings = strings_in(text, ends)
        cdef Buffer found = Buffer()
        self.look_up(strings, found.extend_int32(strings.size), grow)
        return np.frombuffer(found, np.int32)

    @property
    def nbytes(self):
        return self.text.size + self.bounds.size + self.table.size

    cdef inline index add(self, Text string) except -1:
        """The string's number, which it gets now if it is new."""
        cdef uint32_t hash = hash_of(string)
        cdef Slot* slot = self.slot_of(string, hash)
        if slot.number != ABSENT:
            return slot.number
        slot[0] = Slot(hash, <int32_t>self.append(string))
        if 2 * self.size > self.mask:
            self.reserve(self.size)
        return self.size - 1

    cdef inline index number_of(self, Text string) noexcept:
        return self.slot_of(string, hash_of(string)).number

    cdef inline index add_str(self, string) except -1:
        cdef Buffer buffer
        if not isinstance(string, str):
            raise TypeError(f"{string!r:.40} is not a string")
        if PyUnicode_KIND(string) == PyUnicode_1BYTE_KIND:  # so it holds no surrogate
            return self.add(encode(string))
        buffer = Buffer()
        buffer.write_str(string)
        return self.add(buffer.text())

    cdef int look_up(self, Strings strings, int32_t* numbers, bint grow) except -1:
        """Write each string's number. A new one is added if `grow`, and is otherwise ABSENT."""
        cdef index k
        self.find(strings, numbers)
        if grow:
            for k in range(strings.size):
                if numbers[k] == ABSENT:
                    numbers[k] = <int32_t>self.add(strings.get(k))
        return 0

    cdef void find(self, Strings strings, int32_t* numbers) noexcept nogil:
        """Write each string's number, or ABSENT."""
        cdef index first = 0
        while first < strings.size:
            self.find_some(strings, first, min(<index>TOGETHER, strings.size - first), numbers)
            first += TOGETHER

    cdef inline void find_some(self, Strings strings, index first, index n,
                               int32_t* numbers) noexcept nogil:
        # A look-up reads a slot, then a string's bounds, then its bytes, and each read may miss
        # the cache. So each loop takes one step for all the strings, and prefetches for the next.
        cdef const int64_t* bounds = <int64_t*>self.bounds.data
        cdef uint32_t hashes[TOGETHER]
        cdef index likely[TOGETHER]  # the strings whose hash is in the table
        cdef index i, k, n_likely = 0
        for k in range(n):
            hashes[k] = hash_of(strings.get(first + k))
            PREFETCH(&self.slots[hashes[k] & self.mask])
        for k in range(n):
            numbers[first + k] = self.first_with(hashes[k])
            if numbers[first + k] != ABSENT:
                PREFETCH(&bounds[numbers[first + k]])
                likely[n_likely] = first + k
                n_likely += 1
        for i in range(n_likely):
            PREFETCH(self.text.data + bounds[numbers[likely[i]]])
        for i in range(n_likely):
            k = likely[i]
            if not are_equal(self.get(numbers[k]), strings.get(k)):  # two strings with one hash
                numbers[k] = self.slot_of(strings.get(k), hashes[k - first]).number

    cdef inline int32_t first_with(self, uint32_t hash) noexcept nogil:
        """The number of the first string that has this hash, or ABSENT."""
        cdef index place = hash & self.mask
        while self.slots[place].number != ABSENT and self.slots[place].hash != hash:
            place = (place + 1) & self.mask
        return self.slots[place].number

    cdef inline Slot* slot_of(self, Text string, uint32_t hash) noexcept nogil:
        """The slot that holds the string, or the empty one where it belongs."""
        cdef index place = hash & self.mask
        while self.slots[place].number != ABSENT:
            if self.slots[place].hash == hash:
                if are_equal(self.get(self.slots[place].number), string):
                    break
            place = (place + 1) & self.mask
        return &self.slots[place]

    cdef int reserve(self, index n_strings) except -1:
        """Move to a table that so many strings leave more than half empty."""
        cdef index k, place, n_slots = 32
        while n_slots <= 2 * n_strings + 1:
            n_slots *= 2
        cdef Buffer table = Buffer.__new__(Buffer)
        cdef Slot* slots = <Slot*>table.extend(n_slots * sizeof(Slot))
        memset(slots, ABSENT, table.size)  # every byte of -1 is -1
        if self.slots:
            for k in range(self.mask + 1):
                if self.slots[k].number != ABSENT:
                    place = self.slots[k].hash & (n_slots - 1)
                    while slots[place].number != ABSENT:
                        place = (place + 1) & (n_slots - 1)
                    slots[place] = self.slots[k]
        self.table, self.slots, self.mask = table, slots, n_slots - 1
        return 0


def name_hashes(text, ends):
    """The hash of each name in a vocabulary's `arrays`."""
    cdef Strings strings = strings_in(text, ends)
    hashes = np.empty(strings.size, np.uint32)
    cdef uint32_t[::1] out = hashes
    cdef index k
    for k in range(strings.size):
        out[k] = hash_of(strings.get(k))
    return hashes


def names_at(text, ends, places):
    """The `arrays` of some of the names in a vocabulary's `arrays`."""
    cdef Strings strings = strings_in(text, ends), chosen = Strings()
    cdef const int64_t[::1] wanted = np.ascontiguousarray(places, np.int64)
    cdef index k
    for k in range(wanted.shape[0]):
        if not 0 <= wanted[k] < strings.size:
            raise IndexError(wanted[k])
        chosen.append(strings.get(wanted[k]))
    return np.frombuffer(chosen.text, np.uint8), np.frombuffer(chosen.bounds, np.int64)[1:]


cdef Strings strings_in(text, ends):
    """The strings in a vocabulary's `arrays`, which may have come from a file."""
    cdef bytes data = bytes(text)
    cdef const int64_t[::1] stops = np.ascontiguousarray(ends, np.int64)
    cdef Strings strings = Strings()
    cdef index k, start = 0
    for k in range(stops.shape[0]):
        if not start <= stops[k] <= len(data):
            raise ValueError("the attribute names are damaged")
        strings.append(Text(<const char*>data + start, stops[k] - start))
        start = stops[k]
    return strings
