import io

import polars as pl
import pytest

from tests.support.server import codes, problem

FRAME = pl.DataFrame({"größe": [1.5, 2.5, 3.5], "paid": ["yes", "no", "yes"]})


def written(method):
    file = io.BytesIO()
    getattr(FRAME, method)(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "rows",
    [
        FRAME.to_dicts(),
        "größe;paid\n1,5;yes\n2,5;no\n".encode("cp1252"),
        "größe,paid\n" + "1.5,yes\n" * 200_000,
        written("write_excel"),
        written("write_parquet"),
    ],
    ids=["json", "semicolons", "large", "xlsx", "parquet"],
)
def test_every_form_gives_its_names(server, rows):
    assert server.send_rows("/columns", rows).json()["columns"] == ["größe", "paid"]


def test_a_title_is_skipped_and_said_to_be(server):
    file = "Sales in 2024\n\na,b,c\n1,2,x\n3,4,y\n5,6,x\n"
    reply = server.post("/columns", files={"file": file.encode()}).json()
    assert (reply["columns"], codes(reply)) == (["a", "b", "c"], ["lines_skipped"])


def test_reading_options_apply_and_others_are_refused(server):
    assert server.send_rows("/columns", "1,2\n3,4\n", header=False).json()["columns"] == [
        "x0",
        "x1",
    ]
    assert "'header'" in problem(server.send_rows("/columns", "a,b\n1,2\n", heder=False))
    assert "empty" in problem(server.post("/columns"))
