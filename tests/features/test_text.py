import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from jurybox.features.text import TermCounts, TextNumbers

SIZE = 1 << 24  # at which these few terms do not collide
TEXTS = st.lists(st.sampled_from(["no", "not", "good", "ünï", "goods", "!"]), min_size=1).map(
    " ".join
)


def terms_of(text):
    counts = TermCounts.of([text], SIZE)
    return dict(zip(counts.terms.tolist(), counts.counts.tolist(), strict=True))


@given(TEXTS, TEXTS)
def test_words_and_pairs_are_weighted_as_scikit_learn_would(first, second):
    """The start of a text pairs with its first word."""
    counts = TermCounts.of([first, second], SIZE)
    values = counts.weighted(np.ones(SIZE, np.float32))
    rows = np.repeat([0, 1], np.diff(counts.starts))
    terms, places = np.unique(counts.terms, return_inverse=True)
    found = np.zeros((2, len(terms)))
    found[rows, places] = values
    words = found[:, terms % 2 == 0]
    oracle = CountVectorizer(token_pattern=r"\S+", ngram_range=(1, 2))
    expected = oracle.fit_transform([f"^ {first}", f"^ {second}"]).astype(float)
    expected.data = 1 + np.log(expected.data)
    expected = normalize(np.delete(expected.toarray(), oracle.vocabulary_["^"], axis=1))
    assert_allclose(words @ words.T, expected @ expected.T, atol=1e-6)
    assert_allclose(np.linalg.norm(found, axis=1), 2**0.5, atol=1e-6)


@given(st.lists(st.text(max_size=30), max_size=5))
def test_a_text_has_the_same_terms_in_any_batch(texts):
    together = TermCounts.of(texts, SIZE)
    for at, text in enumerate(texts):
        own = slice(*together.starts[at : at + 2])
        assert dict(zip(together.terms[own], together.counts[own], strict=True)) == terms_of(text)


def test_case_width_and_spacing_do_not_matter():
    assert terms_of("Ｓｔｒａße,\n  GOOD") == terms_of("strasse , good")
    assert terms_of("好吃") == terms_of("好 吃")


def test_the_hashes_that_versions_store_never_change():
    assert TermCounts.of(["Ok, 好"], 1024).terms.tolist() == [
        21,
        41,
        83,
        289,
        297,
        337,
        358,
        359,
        462,
        477,
        496,
        604,
        618,
        705,
        727,
        733,
        818,
        923,
        951,
    ]
    assert TextNumbers({})["Ok, 好"] == 0.04002015003389481
