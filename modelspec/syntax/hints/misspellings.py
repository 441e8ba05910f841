"""Guesses at a misspelt word of the language. A name that is merely like another gets none."""

from collections.abc import Iterable
from difflib import SequenceMatcher

# Shorter names differ from others by one letter, as `lag` and `log`, or `erfc` and `erf`, do.
SHORTEST_WORD = 6


def misspelling_of(name: str, known: Iterable[str], words: Iterable[str] = ()) -> str | None:
    """The one known name that `name` is, but for its case or two swapped letters or one that is left out.

    The `words` among them are spelt out in full, so another letter in one of them is a slip too. In an abbreviation
    it makes another name: `dtnorm` is not `dnorm`.
    """
    written = folded(name)
    rules = [(known, str.__eq__), (known, _is_swap), (known, _lacks_a_letter), (words, _has_a_wrong_letter)]
    for names, rule in rules:
        guesses = {folded(guess): guess for guess in reversed(list(names)) if rule(written, folded(guess))}
        if len(guesses) == 1:
            return guesses.popitem()[1]
    return None


def folded(name: str) -> str:
    """A name without its case, hyphens and underscores."""
    return name.casefold().replace("-", "").replace("_", "")


def _is_swap(written: str, guess: str) -> bool:
    return any(written == guess[:at] + guess[at + 1] + guess[at] + guess[at + 2 :] for at in range(len(guess) - 1))


def _lacks_a_letter(written: str, guess: str) -> bool:
    """Not the first, and not a digit: `choose` is not `lchoose`, nor `dbeta` `dbeta2`."""
    places = [at for at in range(1, len(guess)) if guess[at].isalpha()]
    return len(written) > 2 and any(written == guess[:at] + guess[at + 1 :] for at in places)


def _has_a_wrong_letter(written: str, guess: str) -> bool:
    """One wrong or extra letter for each `SHORTEST_WORD` in the word, but no prefix or suffix."""
    has_suffix = written.startswith(guess) and written != guess + guess[-1]
    if has_suffix or written[:2] != guess[:2] or not written.isalpha():
        return False
    edits = [edit for edit in SequenceMatcher(None, written, guess).get_opcodes() if edit[0] != "equal"]
    wrong = sum(max(end - start, other_end - other_start) for _, start, end, other_start, other_end in edits)
    most = len(guess) // SHORTEST_WORD
    return wrong <= (most if written[-1] == guess[-1] else min(most, 1))  # another ending is another word
