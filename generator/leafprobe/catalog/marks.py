"""Marks: one bit for each seal, which a late write sets to reopen its leaf.

A word is a sequence whose value holds 40 marks above a label. The label follows from the store's
tag, so a value that leafprobe did not write shows. Word 0 is the summary: its bits say which of the
other words have marks.
"""

PER_WORD = 40
LABEL_BITS = 23
LABEL = (1 << LABEL_BITS) - 1


def label(tag: int, index: int) -> int:
    return (tag + index) & LABEL


def word_of(mark: int) -> int:
    return mark // PER_WORD + 1


def mask(mark: int) -> int:
    """In the summary, word n has the mask of mark n - 1."""
    return 1 << (LABEL_BITS + mark % PER_WORD)
