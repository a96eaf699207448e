"""Tables and keys that the tests of the web side share."""

from xml.etree import ElementTree

import numpy as np

KEY, PREDICT_KEY = "the-full-key", "the-predict-key"
PRICE, SIZE, TOWN = "价格 $x^2$", "<b>size</b>", "_o'town"
NO, YES = "<i>нет</i>", "_$да$"


def awkward_rows(count=80):
    """Names that HTML, mathtext, matplotlib's legends and a shell would each misread."""
    generator = np.random.default_rng(0)
    return [
        {
            PRICE: round(price, 3),
            SIZE: round(size, 3),
            TOWN: str(generator.choice(["القاهرة", "<u>Oslo</u>"])),
            "sold": YES if 2 * price + generator.normal() > 0 else NO,
        }
        for price, size in generator.normal(size=(count, 2)).tolist()
    ]


def as_csv(rows, separator=","):
    lines = [rows[0], *(row.values() for row in rows)]
    return "".join(separator.join(map(str, line)) + "\n" for line in lines)


def words(svg):
    """All the text that a plot shows. Parsing it also proves that it is well formed."""
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return " ".join(text.text for text in texts)
